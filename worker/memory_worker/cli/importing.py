"""`memory-store import`: check the file, compare it with the stores, and only then store what is new."""

import asyncio
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from memory_store import BacklogFull, Policy
from memory_store.checks import check_id
from memory_store.service import SYSTEM_PIN, LargerThanLimit, ServiceMemory, renumbered
from memory_worker.cli.connect import has_worker, open_memory
from memory_worker.cli.errors import CommandError
from memory_worker.cli.output import counted, one_line, print_json, say
from memory_worker.cli.preview import preview
from memory_worker.transfer.incoming import Incoming, check_file, parse_policy
from memory_worker.transfer.overlap import Overlap
from memory_worker.transfer.readers import BadFile, FileEntry, Reading, conversations_in
from memory_worker.transfer.readers.spool import Spool

MAX_BACKLOG_BYTES = 256 << 20
"""A quarter of what clients allow by default, so that an import never gets their appends refused."""
_WAIT_SECONDS = 300.0
_START_WORKER = "start `memory-store worker`"


@dataclass(slots=True)
class Outcome:
    session_id: str
    stored: int
    skipped: int


@dataclass(frozen=True, slots=True)
class _Plan:
    """Where a conversation goes, and how much of it is stored already."""

    session_id: str
    held: int
    in_step: bool
    key: str
    fixed_policy: Policy | None
    """The policy that `configure` has given the session."""
    agent_id: str | None
    """The one that the session has now."""
    seqs: dict[int, int]
    """By its seq in the file, the seq that each message has or will have. Only for a record of removals."""


def read_file(
    file: Path, session: str | None, user: str | None, policy: Policy | None, reading: Reading | None = None
) -> Spool[Incoming]:
    """What a file holds, all of it valid. "-" is standard input."""
    piped, reading = str(file) == "-", reading or Reading()
    reading.owner = user
    try:
        conversations = conversations_in(sys.stdin.buffer if piped else file, reading)
        stem = "stdin" if piped else file.stem
        incoming = Spool(check_file(conversations, stem, session, user, policy, reading))
    except BadFile as error:
        raise (error if piped else error.in_file(file)) from None
    for remark in reading.remarks.values():
        say(one_line(remark))
    return incoming


def run(
    file: Path,
    session: str | None,
    user: str | None,
    policy: str | None,
    namespace: str | None,
    as_json: bool,
    reading: Reading,
    dry_run: bool,
) -> None:
    for value, flag in ((session, "--session"), (user, "--user")):
        if value is not None:
            check_id(value, flag)
    incoming = read_file(file, session, user, None if policy is None else parse_policy(policy), reading)
    if dry_run:
        preview(incoming, as_json)
        return
    outcomes = asyncio.run(_import(incoming, namespace))
    stored, skipped = sum(each.stored for each in outcomes), sum(each.skipped for each in outcomes)
    if as_json:
        print_json({"stored": stored, "skipped": skipped, "sessions": outcomes})
        return
    names = [one_line(each.session_id) for each in outcomes]
    listed = ", ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])
    print(f"Stored {counted(stored, 'message')} in {counted(len(names), 'session')}: {listed or 'none'}")
    if skipped:
        print(f"Skipped {counted(skipped, 'message')} stored before.")


async def _import(incoming: Spool[Incoming], namespace: str | None) -> list[Outcome]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bars = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    async with open_memory(namespace, max_backlog_bytes=MAX_BACKLOG_BYTES) as memory:
        with bars:

            def bar(title: str, size: int) -> Callable[[int], None]:
                task = bars.add_task(title, total=size)
                return lambda steps: bars.advance(task, steps)

            advance, left = bar("Comparing", len(incoming)), 0
            plans: dict[int, _Plan] = {}
            for index, each in enumerate(incoming):
                if each.session_id is not None:
                    plan = plans[index] = await _plan(memory, each.session_id, each)
                    left += len(each.conversation.entries) - plan.held
                advance(1)

            for index, each in enumerate(incoming):  # before any message, which a worker may read at once
                if removed := each.conversation.removed:
                    removed = renumbered(removed, plans[index].seqs) if index in plans else removed
                    # The messages give a session its agent, which may at first be a former one.
                    agent_id = None if each.session_id else each.conversation.agent_id
                    await memory.keep_removed(removed, each.session_id, each.user_id, agent_id)
            advance = bar("Storing", left)
            outcomes = [await _store(memory, incoming[index], plan, advance) for index, plan in plans.items()]
            for each in incoming:
                await _add_notes(memory, each)

            changed = [outcome for outcome in outcomes if outcome.stored]
            if changed and not await has_worker(memory):
                say(f"No worker is running. The messages are in Redis only, until you {_START_WORKER}.")
                return outcomes
            advance = bar("Archiving", sum(outcome.stored for outcome in changed))
            for outcome in changed:
                await memory.flush(outcome.session_id, timeout=_WAIT_SECONDS)
                advance(outcome.stored)
    return outcomes


async def _plan(memory: ServiceMemory, session_id: str, incoming: Incoming) -> _Plan:
    entries = incoming.conversation.entries
    session = await memory.stored_session(session_id)
    overlap = Overlap(session.key, entries, memory.message_as_stored)
    seqs: dict[int, int] = {}
    async for entry in session.entries:
        overlap.see(entry)
        if incoming.conversation.removed and overlap.in_step:
            seqs[entries[overlap.held - 1].seq or 0] = entry.seq
    if incoming.conversation.removed:
        seqs |= {each.seq or 0: seq for seq, each in enumerate(entries[overlap.held :], session.last + 1)}

    owner, encoding = session.user_id, session.encoding
    # The file may go on past a hand-over that the session has not had yet.
    is_earlier = overlap.in_step and any(entry.former_agent == session.agent_id for entry in entries)
    if owner and incoming.user_id not in (None, owner):
        cause = "belongs to another user"
    elif owner and any(entry.speaker_id for entry in entries):
        cause = "belongs to a user, and so can't take the messages of a group"
    elif session.is_group and incoming.user_id:
        cause = "is a group, and so can't belong to a user"
    elif (
        session.agent_id and incoming.conversation.agent_id not in (None, session.agent_id) and not is_earlier
    ):
        cause = "belongs to another agent"
    elif incoming.policy_fixed and incoming.policy and encoding and incoming.policy.encoding != encoding:
        cause = f"has begun with the encoding {encoding}, which can't change"
    elif overlap.skips:
        cause = "holds later messages of this conversation, and nothing can be put before them"
    elif incoming.by_position and not overlap.in_step and overlap.held < len(entries):
        cause = f"holds other messages than {incoming.conversation.place} of the file"
    else:
        fixed = session.policy if session.policy_fixed else None
        return _Plan(session_id, overlap.held, overlap.in_step, session.key, fixed, session.agent_id, seqs)
    raise CommandError(
        f"the session {session_id!r} {cause}. Nothing was stored; choose the session with --session."
    )


async def _store(
    memory: ServiceMemory, incoming: Incoming, plan: _Plan, advance: Callable[[int], None]
) -> Outcome:
    session_id = plan.session_id
    overlap = Overlap(plan.key, incoming.conversation.entries, memory.message_as_stored)
    overlap.held, overlap.in_step = plan.held, plan.in_step
    parties, conversation = incoming.parties, incoming.conversation
    fixed = incoming.policy if incoming.policy_fixed else None
    policy = fixed or plan.fixed_policy or incoming.policy
    has_hand_overs = any(entry.former_agent is not None for entry in conversation.entries)
    has_private = any(entry.private for entry in conversation.entries)
    configured, agent, was_said = None, plan.agent_id, plan.held > 0

    async def turn_to(wanted: str | None) -> None:
        """Make the file's hand-overs again, so that each agent learns only what was said to it."""
        nonlocal agent
        if wanted and wanted != agent and (agent or (was_said and has_hand_overs)):
            await memory.update_session(session_id, user_id=incoming.user_id, agent_id=wanted)
        agent, parties["agent_id"] = wanted or agent, wanted

    async def client_for(*, private: bool) -> ServiceMemory:
        """A client whose appends are private or not. A fixed policy overrules it, so that is set too."""
        nonlocal configured
        rules = _with_privacy(policy, private=private) if has_private else policy
        if rules and (fixed or (has_private and plan.fixed_policy)) and rules != configured:
            await memory.configure(session_id, rules, **parties)
            configured = rules
        return memory.with_policy(rules)

    stored = 0
    for key, entries in overlap.appends():
        former = entries[0].former_agent
        await turn_to(conversation.agent_id if former is None else former or None)
        was_said = True
        stored += await _append(
            await client_for(private=entries[0].private), session_id, parties, key, entries
        )
        advance(len(entries))
    await turn_to(conversation.agent_id)
    memory = await client_for(private=False)
    if conversation.metadata or (conversation.is_export and not conversation.entries):
        # An empty session is started by this too. By now its agent is the file's, or the file names none.
        await memory.update_session(session_id, metadata=conversation.metadata, **parties)
    for name, text in conversation.pins.items():
        if text is None:
            await memory.unpin(session_id, SYSTEM_PIN, **parties)
        else:
            await memory.pin(session_id, text, name=name, **parties)
    return Outcome(session_id, stored, len(conversation.entries) - stored)


def _with_privacy(policy: Policy | None, *, private: bool) -> Policy:
    """The policy under which to append a message of a session that has private ones."""
    if policy and policy.user_memory != "read_write":
        return policy
    return (policy or Policy()).model_copy(update={"user_memory": "off" if private else "read_write"})


async def _append(
    memory: ServiceMemory,
    session_id: str,
    parties: dict[str, Any],
    key: str,
    entries: Sequence[FileEntry],
) -> int:
    """Append, waiting for workers to make room. Returns how many messages were new."""
    first, deadline = entries[0], time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            appended = await memory.append(
                session_id,
                [entry.message for entry in entries],
                **parties,
                speaker_id=first.speaker_id,
                idempotency_key=key,
                at=first.at,
                importance=first.importance,
                metadata=first.metadata,
            )
        except LargerThanLimit:
            cause = f"the namespace's max_bytes is too low for the session {session_id!r}"
            raise CommandError(f"{cause}: raise it, then import again for the rest.") from None
        except BacklogFull:
            if not await has_worker(memory):
                cause = f"no worker is running to archive it: {_START_WORKER}"
            elif time.monotonic() > deadline:
                cause = "the workers are not archiving it: see `memory-store status`"
            else:
                await asyncio.sleep(0.1)
                continue
            raise CommandError(f"the backlog is full, and {cause}, then import again for the rest.") from None
        return 0 if appended.duplicate else len(entries)


async def _add_notes(memory: ServiceMemory, incoming: Incoming) -> None:
    session_id, parties = incoming.session_id, incoming.parties
    if incoming.restored:
        await memory.restore_notes(incoming.restored, **parties)
    if incoming.notes:
        known = {(n.section, n.text) for n in await memory.notes(session_id=session_id, **parties)}
        for section, text in incoming.notes:
            if known.isdisjoint([(section, text), (section, memory.note_as_stored(text))]):
                await memory.add_note(text, session_id=session_id, **parties, section=section)

"""The commands that show what is stored."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, astuple, fields
from datetime import date
from functools import partial
from itertools import starmap
from typing import Any

from memory_store import Memory
from memory_store.codec import dumps
from memory_store.formats import content_of
from memory_store.inspector.conditions import parse_condition, written
from memory_worker import calls
from memory_worker.cli.connect import load_settings, open_memory
from memory_worker.cli.errors import CommandError
from memory_worker.cli.output import counted, one_line, plain, print_json, print_table, say, when
from memory_worker.embedding import open_embedder
from memory_worker.lookup import every


@asynccontextmanager
async def _reading(namespace: str | None, session_id: str | None, **options: Any) -> AsyncIterator[Memory]:
    """Warns of an unknown session: the client treats it as empty, but it is most likely a typo."""
    async with open_memory(namespace, **options) as memory:
        if session_id is not None and (cause := await memory.why_missing(session_id)):
            say(f"Note: {cause}.")
        yield memory


async def context(session_id: str, namespace: str | None, as_json: bool, **options: Any) -> None:
    # The session isn't looked up first, as a context can be had while MongoDB is down.
    async with (
        open_embedder(load_settings()) as embedder,
        open_memory(namespace, embedder=embedder) as memory,
    ):
        found = await memory.context(session_id, **options)
    if not (found.messages or found.degraded):
        say(f"Note: the session {session_id!r} has no messages in the namespace {memory.namespace!r}.")
    if as_json:
        print_json({field.name: getattr(found, field.name) for field in fields(calls.Context)})
        return
    for message in found.messages:
        _print_message("", message)
    rows = [("tokens", f"{found.tokens:,} of {found.budget:,}{_split(found.tokens_by_part)}")]
    for name, spans in asdict(found.coverage).items() if found.coverage else ():
        rows += [(name, ", ".join(_span(*span) for span in spans))] if spans else []
    rows += [("degraded", reason) for reason in found.degraded]
    print()
    print_table(rows)


async def stats(session_id: str, namespace: str | None, as_json: bool) -> None:
    async with _reading(namespace, session_id) as memory:
        found = await memory.stats(session_id)
    if as_json:
        print_json(found)
        return
    policy = found.policy.model_dump(mode="json", exclude_none=True)
    llm_tokens = f"{found.llm_input_tokens:,} tokens in, {found.llm_output_tokens:,} out"
    print_table(
        [
            ("session", found.session_id),
            ("user", found.user_id),
            *([("agent", found.agent_id)] if found.agent_id else []),
            *(("metadata", written(*pair)) for pair in found.metadata.items()),
            ("policy", " ".join(f"{name}={value}" for name, value in policy.items())),
            ("messages", f"{found.messages:,} in {counted(found.rounds, 'round')}"),
            ("tokens", f"{found.tokens:,}{_split(found.tokens_by_role)}"),
            ("context", f"{found.context_tokens:,}{_split(found.tokens_by_part)}"),
            ("notes", f"{found.notes:,}, through seq {found.summarized_through}" if found.notes else 0),
            ("llm calls", f"{found.llm_calls:,} ({llm_tokens})" if found.llm_calls else 0),
            ("unarchived", f"{found.unarchived:,}, for {found.lag:.1f} s" if found.unarchived else 0),
            ("refused", found.refused),
            ("fallbacks", found.fallbacks),
            ("last error", found.last_error),
        ]
    )


async def sessions(
    conditions: list[str], limit: int | None, namespace: str | None, as_json: bool, **options: Any
) -> None:
    where: dict[str, Any] = {}
    for condition in map(parse_condition, conditions):
        if repeated := where.keys() & condition.keys():
            raise CommandError(f"--where has {min(repeated)!r} twice, and a key has only one value")
        where |= condition
    async with open_memory(namespace) as memory:
        found = [info async for info in every(partial(memory.sessions, where=where, **options), limit)]
    if as_json:
        print_json(found)
    elif found:
        columns: dict[str, list[object]] = {
            "SESSION": [info.session_id for info in found],
            "USER": [info.user_id for info in found],
            "AGENT": [info.agent_id for info in found],
            "MESSAGES": [info.messages for info in found],
            "CREATED": [info.created_at for info in found],
            "ACTIVE": [info.active_at for info in found],
            "METADATA": ["  ".join(starmap(written, info.metadata.items())) or None for info in found],
        }
        shown = [name for name in columns if name not in ("AGENT", "METADATA") or any(columns[name])]
        print_table(zip(*map(columns.__getitem__, shown), strict=True), shown)
    else:
        # As JSON, which shows whether 42 was taken for a number or for text.
        having = f" with the metadata {dumps(where)}" if where else ""
        say(f"No sessions{having} in the namespace {memory.namespace!r}.")


async def users(limit: int | None, namespace: str | None, as_json: bool) -> None:
    async with open_memory(namespace) as memory:
        found = [info async for info in every(memory.users, limit)]
    if as_json:
        print_json(found)
    elif found:
        print_table(map(astuple, found), ("USER", "SESSIONS", "NOTES", "ACTIVE"))
    else:
        say(f"No users in the namespace {memory.namespace!r}.")


async def usage(since: date | None, until: date | None, namespace: str | None, as_json: bool) -> None:
    async with open_memory(namespace) as memory:
        days = await memory.usage(since=since, until=until)
    if as_json:
        print_json(days)
    elif rows := [astuple(day) for day in days]:
        total = ("total", *map(sum, zip(*(row[1:] for row in rows), strict=True)))
        print_table([*rows, total], ("DAY", "MESSAGES", "LLM CALLS", "TOKENS IN", "TOKENS OUT"))
    else:
        say(f"No usage in the namespace {memory.namespace!r}{' on those days' * bool(since or until)}.")


async def history(
    session_id: str, limit: int | None, newest_first: bool, namespace: str | None, as_json: bool
) -> None:
    async with _reading(namespace, session_id) as memory:
        entries = every(partial(memory.history, session_id, newest_first=newest_first), limit)
        if as_json:
            print_json([entry async for entry in entries])
            return
        async for entry in entries:
            _print_message(f"{entry.seq}  {when(entry.at)}", entry.message, entry.speaker_id)


async def notes(
    session_id: str | None,
    user: str | None,
    agent: str | None,
    with_history: bool,
    namespace: str | None,
    as_json: bool,
) -> None:
    async with _reading(namespace, session_id) as memory:
        found = await memory.notes(session_id=session_id, user_id=user, agent_id=agent, history=with_history)
    if as_json:
        print_json(found)
    elif found:
        rows = [
            (n.id, n.section, n.status, n.origin, n.first and n.last and _span(n.first, n.last), n.text)
            for n in found
        ]
        print_table(rows, ("ID", "SECTION", "STATUS", "ORIGIN", "SEQS", "TEXT"))
    else:
        say("No notes.")


async def search(
    query: str,
    session_id: str | None,
    user: str | None,
    agent: str | None,
    limit: int,
    namespace: str | None,
    as_json: bool,
) -> None:
    async with (
        open_embedder(load_settings()) as embedder,
        _reading(namespace, session_id, embedder=embedder) as memory,
    ):
        hits = await memory.search(query, session_id=session_id, user_id=user, agent_id=agent, limit=limit)
    if hits.degraded:
        say(f"Other messages may match too: {', '.join(hits.degraded)}.")
    if as_json:
        print_json(hits)
        return
    for hit in hits:
        place = f"{hit.session_id}  {hit.seq}  {when(hit.at)}"
        speaker = f"{content_of(hit.message).role} {hit.speaker_id or ''}".rstrip()
        print(one_line(f"{place}  {speaker}  score {hit.score:.2f}"))
        _print_indented(hit.excerpt)
    if not hits:
        say("Nothing found.")


def _print_message(heading: str, message: dict[str, Any], speaker_id: str | None = None) -> None:
    """A message, indented so that its text can't pass for a heading."""
    content = content_of(message)
    # In a group, `speaker_id` says who spoke. A message's own name is only what its sender calls themselves.
    speaker = f"{content.role} {speaker_id or content.speaker}".rstrip()
    print(one_line(f"{heading}  {speaker}".lstrip()))
    _print_indented(content.whole)


def _print_indented(text: str) -> None:
    for line in plain(text).split("\n"):
        print(f"    {line}".rstrip())


def _split(tokens: dict[str, int]) -> str:
    parts = ", ".join(f"{name} {count:,}" for name, count in tokens.items() if count)
    return f" ({parts})" if parts else ""


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"

"""Comparing an app's list with a session: with its window if that settles it, or else with its transcript."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from memory_store import ranges
from memory_store.context.window import COPY, LARGE_WINDOW, OPENING, Window
from memory_store.formats import SYSTEM, USER, Message, kind_of
from memory_store.json_size import is_small
from memory_store.messages.gist import OTHER, Gist, gist_of
from memory_store.messages.stored import StoredMessage
from memory_store.names import user_key
from memory_store.resent.align import Known
from memory_store.resent.given import Given
from memory_store.resent.plan import Plan, plan
from memory_store.resent.usual import as_usual
from memory_store.session.open import open_transcript
from memory_store.session.private import FOREVER
from memory_store.session.read import Fetched
from memory_store.session.rules import Caller
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.synced import Erased
from memory_store.storage.stores import Stores

_RECENT = 64
"""How many of the window's messages are compared. An edit in place that lies further back is not seen."""
_NEW = 32
_FIRST_READ = 2 * _RECENT
_ONE_ROUND = 2
_NOT_RESENT = Gist(OTHER, "", "erased")
_INSTRUCTIONS = (SYSTEM, OPENING, COPY)
_T = TypeVar("_T")


class Position(NamedTuple):
    """Of a session. It changes with every append and every erasure."""

    version: int
    last: int


@dataclass(slots=True)
class Comparison:
    position: Position
    messages: list[Message]
    """The part of the app's list that the plan's indexes are for. It reaches to the list's end."""
    plan: Plan
    rows: dict[int, StoredMessage] = field(default_factory=dict)
    """By their index among the known messages. Empty if only the window was read."""
    is_empty: bool = False
    """The session holds no message."""
    fetched: Fetched | None = None
    """What Redis held, if that settled it."""


async def compare(stores: Stores, caller: Caller, given: Given, *, may_erase: bool = True) -> Comparison:
    quick = await _with_window(stores, caller, given)
    # Only the transcript knows whether a message that is there already was this speaker's.
    if quick and (quick.plan.new or not caller.speaker):
        return quick
    return await _with_transcript(stores, caller, given, may_erase)


async def _with_window(stores: Stores, caller: Caller, given: Given) -> Comparison | None:
    """One round trip to Redis. None unless the list only adds to the session's end."""
    user = user_key(caller.ref.namespace, caller.user)
    state, _, raw = fetched = await stores.live.view(caller.ref.key, user=user)
    if not (state and state.verified and state.synced and state.window_bytes == len(raw)):
        return None
    caller.check(state)

    async def run(step: Callable[[], _T], is_quick: bool = True) -> _T:
        is_quick = is_quick and len(raw) <= LARGE_WINDOW and not given.redact
        return step() if is_quick else await asyncio.to_thread(step)

    try:
        window = await run(lambda: Window.decode(raw, state.cut))
    except (ValueError, TypeError):  # damaged, and the next read rebuilds it
        return None
    if window.seqs[-1:] != [state.last]:  # the last message was erased, or has left the window
        return None
    position = Position(state.version, state.last)
    start = max(
        len(window.seqs) - _RECENT, len(window.kinds) - len(window.kinds.lstrip("".join(_INSTRUCTIONS)))
    )
    is_all = not state.cut and len(window.seqs) <= _RECENT
    if usual := await run(lambda: as_usual(given, window.messages[start:], is_all=is_all)):
        return Comparison(position, *usual, fetched=fetched)

    def look_closely() -> Comparison | None:
        lines = zip(window.seqs[-_RECENT:], window.kinds[-_RECENT:], window.messages[-_RECENT:], strict=True)
        known = [Known(gist_of(each), seq) for seq, kind, each in lines if seq and kind not in _INSTRUCTIONS]
        messages = given.last(len(known) + _NEW)
        gists = given.gists(messages, {each.gist for each in known})
        found = plan(gists, known, skipped=len(given) - len(messages))
        if found.is_placed:
            # A chat that repeats itself may match too early, and only the transcript knows what was erased.
            may_revive = state.version and sum(not gists[index].is_step for index in found.new) > 1
            is_settled = found.erase_from is None and not (found.passes_over or may_revive)
        else:  # an app that sends only its newest round has nothing to match
            is_settled = len(given) <= _ONE_ROUND + len(given.opening()) and not state.version
        return Comparison(position, messages, found, fetched=fetched) if is_settled else None

    return await run(look_closely, is_small(given.between(-_RECENT - _NEW, len(given)), LARGE_WINDOW))


async def _with_transcript(stores: Stores, caller: Caller, given: Given, may_erase: bool) -> Comparison:
    """Reads backwards, in growing steps, until the list is placed."""
    key = caller.ref.key
    transcript = await open_transcript(stores, caller)
    position = Position(transcript.doc.version, transcript.last)
    if (erased := await stores.synced.erased(key)) is None:
        await stores.synced.enroll(key)
    await stores.live.amend(key, None, synced=True)
    gone = [each for each in erased or () if _is_gone(each, transcript.doc)]
    messages = await asyncio.to_thread(given.last)
    rows: list[StoredMessage] = []
    if caller.speaker or transcript.doc.is_group or any(row.speaker for row in transcript.pending):
        may_erase = False  # in a group, one member's list must not replace what others have said
    is_lone = bool(caller.speaker) and [*map(kind_of, messages[:2])] == [USER]
    private = transcript.doc.user_memory.private
    is_private_now = ranges.touch(private, FOREVER, FOREVER)

    def known_as(gist: Gist, seq: int) -> Known:
        return Known(gist, seq, must_stay=not is_private_now and ranges.touch(private, seq, seq))

    def run(is_all: bool) -> Comparison:
        generation, oldest = transcript.doc.generation, 0 if is_all else rows[-1].seq
        live = {(generation, row.seq): (gist_of(row.message), row) for row in rows}
        gists = given.gists(messages, {gist for gist, _ in live.values()})
        known = {place: known_as(gist, row.seq) for place, (gist, row) in live.items()}
        known |= erased_as_known(
            key, [each for each in gone if is_all or each[:2] > (generation, oldest)], gists
        )
        places = sorted(known)
        skipped = len(given.opening())
        found = plan(gists, [known[place] for place in places], skipped=skipped, may_erase=may_erase)
        # Members often say the same, such as "+1". It is a retry only if this one has just said it.
        if is_lone and [(row.speaker, gist_of(row.message)) for row in rows[:1]] != [
            (caller.speaker, *gists)
        ]:
            found = Plan([0])
        by_index = {index: live[place][1] for index, place in enumerate(places) if place in live}
        return Comparison(position, messages, found, by_index, is_empty=not (rows or has_instructions))

    wanted, has_instructions = _FIRST_READ, False
    async for row in transcript.scan(1, transcript.last, reverse=True):
        if row.kind == SYSTEM:
            has_instructions = True
            continue
        rows.append(row)
        if len(rows) == wanted:
            found = await asyncio.to_thread(run, False)
            if len(messages) <= _ONE_ROUND or found.plan.matched >= min(len(messages) - 1, _RECENT):
                return found
            wanted *= 8
    return await asyncio.to_thread(run, True)


def _is_gone(message: Erased, doc: SessionDoc) -> bool:
    if message.generation != doc.generation:
        return message.generation < doc.generation
    return ranges.touch(doc.erasure.erased, message.seq, message.seq)


def erased_as_known(
    key: str, erased: Sequence[Erased], gists: Sequence[Gist]
) -> dict[tuple[int, int], Known]:
    """The erased messages by generation and seq. Those that the app has sent unchanged get its gist."""
    if not erased:
        return {}
    sent = {gist.fingerprint(key): gist for gist in gists}
    return {
        (generation, seq): Known(sent.get(trace.fingerprint, _NOT_RESENT), seq, trace)
        for generation, seq, trace in erased
    }

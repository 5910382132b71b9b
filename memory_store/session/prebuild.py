"""Building a session's header and window from its record and transcript."""

import asyncio
from dataclasses import dataclass
from zlib import crc32

from memory_store import ranges
from memory_store.codec import dumps, loads
from memory_store.context.budget import Load, memory_cap
from memory_store.context.header import ContextHeader
from memory_store.context.held import without_held
from memory_store.context.kept import set_aside
from memory_store.context.pairing import paired
from memory_store.context.system_message import NO_NOTES, head_of, system_message
from memory_store.context.window import Window
from memory_store.formats import FRAMING, REPLY_PRIMING, USER
from memory_store.notes.record import Record
from memory_store.notes.render import render
from memory_store.policy import Policy
from memory_store.session.transcript import Transcript
from memory_store.session.user_notes import own_notes, shown_notes

_FEW_NOTES = 50
"""So many are rendered sooner than a thread would start."""


@dataclass(slots=True)
class Prebuilt:
    header: ContextHeader
    window: Window
    load: Load


async def prebuild(transcript: Transcript, policy: Policy, encoding: str) -> Prebuilt:
    doc = transcript.doc
    folds = policy.strategy != "window"
    record = doc.notes() if folds else Record()
    window = await transcript.window(record.through, record.stubbed, policy, encoding)
    shared = await shown_notes(transcript.stores, doc) if folds and policy.user_memory != "off" else []

    pins = loads(doc.pins)
    stored, talk = window.split()
    held, rest = without_held(paired(talk, encoding))
    kept, rest = set_aside(rest, policy.keep_tools)
    kept += held
    pinned = (
        head_of(system_message(stored, pins, None), NO_NOTES, policy.memory_role, encoding).tokens
        + REPLY_PRIMING
    )
    pinned += min(sum(line.tokens for line in kept), Load(pinned, 0, 0, 0, 0).room(policy) // 2)
    room = Load(pinned, 0, 0, 0, 0).room(policy)
    given = (own_notes(doc) if folds else [], shared, memory_cap(policy, room), encoding)
    few = len(record.notes) + len(shared) <= _FEW_NOTES
    memory = render(*given) if few else await asyncio.to_thread(render, *given)

    overflow = policy.max_tokens if window.cut > record.through else 0
    tokens = max(sum(rest.costs), overflow)
    load = Load(
        pinned,
        memory.tokens and memory.tokens + FRAMING,
        tokens,
        talk.kinds.count(USER),
        len(talk.seqs) - len(kept),
    )
    erased = dumps(ranges.merge(doc.erasure.erased))
    forgotten = crc32("".join((record if folds else doc.notes()).removed).encode())
    return Prebuilt(ContextHeader(pins, memory, record.through, erased, forgotten), window, load)

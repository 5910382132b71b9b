"""Looking at what is stored: history, sessions and stats."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypeVar, get_args

from memory_store import ranges
from memory_store.checks import MAX_APPEND_BYTES, check_id, check_number
from memory_store.codec import dumps, loads
from memory_store.errors import InvalidInput
from memory_store.formats import USER
from memory_store.language.exact_ids import ExactId
from memory_store.messages.stored import Entry, StoredMessage, moment
from memory_store.names import user_ref
from memory_store.policy import Policy, stored_policy
from memory_store.session.archive import drain_all
from memory_store.session.metadata import check_where
from memory_store.session.open import open_transcript
from memory_store.session.rules import Caller
from memory_store.session.tally import current_tally, with_rows
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.session_filter import Order, SessionFilter
from memory_store.storage.stores import Stores

MAX_PAGE = 10_000
MAX_PAGE_BYTES = MAX_APPEND_BYTES
MAX_EXPAND_BYTES = 128 << 20
_INLINE_BYTES = 256 << 10
_CHECKED_AT_ONCE, _SCANNED_AT_ONCE = 20, 200
_Item = TypeVar("_Item")
_ROLES = {"u": "user", "a": "assistant", "c": "assistant", "r": "tool", "s": "system"}


@dataclass(frozen=True, slots=True)
class Page(Generic[_Item]):
    items: list[_Item]
    next: str | None
    """The cursor for the following page, or None after the last."""


@dataclass(frozen=True, slots=True)
class SessionInfo:
    session_id: str
    user_id: str | None
    created_at: datetime
    """When it was first stored, or the `at` of its first append if that is earlier."""
    active_at: datetime
    """When it was last appended to."""
    messages: int
    agent_id: str | None = None
    summary: str | None = None
    """The LLM's summary of the session, as far as it has been read."""
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    """What `update_session` has given it."""


@dataclass(frozen=True, slots=True)
class Stats:
    session_id: str
    user_id: str | None
    policy: Policy
    messages: int
    rounds: int
    tokens: int
    """Of the whole transcript."""
    tokens_by_role: dict[str, int]
    context_tokens: int
    tokens_by_part: dict[str, int]
    """Of the present context: pins, tools, memory, window and recalled."""
    summary_tokens: int
    notes: int
    summarized_through: int
    """The last seq that has been folded."""
    unarchived: int
    """Messages that wait for a worker."""
    lag: float
    """Seconds for which the oldest of them has waited."""
    refused: int
    """Messages that another user than the owner appended while the session was out of Redis."""
    llm_calls: int
    llm_input_tokens: int
    llm_output_tokens: int
    summarizer_input_tokens: int
    """Tokens of notes and messages shown to either summarizer."""
    last_error: str | None
    """Why a worker is backing off from this session, if one is."""
    agent_id: str | None = None
    fallbacks: int = 0
    """Batches that the LLM would not take, so that the extractive summarizer covered them."""
    dropped_notes: int = 0
    """Changes that the LLM proposed, and that failed the checks even after its chance to repair them."""
    metadata: dict[str, Any] = field(default_factory=dict)


async def history(
    stores: Stores, caller: Caller, cursor: str | None, limit: int, reverse: bool
) -> Page[Entry]:
    check_number(limit, "limit", 1, MAX_PAGE)
    seen = None if cursor is None else int(_cursor(cursor, r"([0-9]{1,15})")[0])
    transcript = await open_transcript(stores, caller)
    span = (1, transcript.last) if seen is None else (1, seen - 1) if reverse else (seen + 1, transcript.last)
    rows: list[StoredMessage] = []
    size = 0
    async for row in transcript.scan(*span, reverse=reverse, page=min(limit + 1, 1000)):
        if len(rows) == limit or (size := size + row.size) > MAX_PAGE_BYTES:
            return Page(await _entries(rows, size), str(rows[-1].seq))
        rows.append(row)
    return Page(await _entries(rows, size), None)


async def expand(stores: Stores, caller: Caller, first: int, last: int) -> list[Entry]:
    check_number(first, "first", 1, 10**15)
    check_number(last, "last", first)
    transcript = await open_transcript(stores, caller)
    if min(last, transcript.last) - first >= MAX_PAGE:
        raise InvalidInput(f"expand takes {MAX_PAGE:,} seqs at a time")
    rows: list[StoredMessage] = []
    size = 0
    async for row in transcript.scan(first, last):
        if (size := size + row.size) > MAX_EXPAND_BYTES:
            raise InvalidInput(
                f"expand takes {MAX_EXPAND_BYTES >> 20} MiB at a time: ask up to seq {row.seq - 1}"
            )
        rows.append(row)
    return await _entries(rows, size)


async def _entries(rows: list[StoredMessage], size: int) -> list[Entry]:
    def parsed() -> list[Entry]:
        return [row.entry() for row in rows]

    return parsed() if size <= _INLINE_BYTES else await asyncio.to_thread(parsed)


async def sessions(
    stores: Stores,
    wanted: SessionFilter,
    order: Order,
    cursor: str | None,
    limit: int,
) -> Page[SessionInfo]:
    check_number(limit, "limit", 1, MAX_PAGE)
    if order not in get_args(Order):
        raise InvalidInput('order must be "created" or "active"')
    prefix = "" if order == "created" else "a"  # so that one order's cursor is refused by the other
    before = None
    if cursor is None:
        # An unreadable session is listed as far as MongoDB has it.
        owner = wanted.user.id if wanted.user else ""
        await drain_all(stores, await stores.live.unarchived(wanted.namespace, owner))
    else:
        stamp, key = _cursor(cursor, prefix + r"([0-9]{1,17})-([0-9a-f]{32})")
        before = (int(stamp), key)
    docs = await matching(stores, wanted, order, before, limit + 1)
    items = [session_info(doc) for doc in docs[:limit]]
    if len(docs) <= limit:
        return Page(items, None)
    return Page(items, f"{prefix}{getattr(docs[limit - 1], order)}-{docs[limit - 1].key}")


async def matching(
    stores: Stores,
    wanted: SessionFilter,
    order: Order,
    before: tuple[int, str] | None,
    limit: int,
) -> list[SessionDoc]:
    """The first sessions in MongoDB that pass the filter, after a place in the order."""
    if wanted.speaker:
        wanted = wanted._replace(keys=await stores.messages.groups_of(wanted.speaker.key))
    if not (mentions := wanted.mentions):
        return await stores.sessions.page(wanted, order, before, limit)
    keys = await stores.mentions.candidates(wanted.namespace, mentions)
    if keys is not None:
        wanted = wanted._replace(keys=keys if wanted.keys is None else list({*keys} & {*wanted.keys}))
    count = _SCANNED_AT_ONCE if keys is None else max(limit, _CHECKED_AT_ONCE)
    found: list[SessionDoc] = []
    while wanted.keys != [] and len(found) < limit:
        docs = await stores.sessions.page(wanted, order, before, count)
        found += await stores.mentions.among(docs, mentions, scan=keys is None)
        if len(docs) < count:
            break
        before = getattr(docs[-1], order), docs[-1].key
    return found[:limit]


def session_filter(
    namespace: str,
    user_id: str | None = None,
    agent_id: str | None = None,
    speaker_id: str | None = None,
    where: Mapping[str, Any] | None = None,
    mentions: str | None = None,
) -> SessionFilter:
    """The filter for a caller's arguments, which are checked."""
    return SessionFilter(
        namespace=dumps(namespace),
        user=None if user_id is None else user_ref(namespace, check_id(user_id, "user_id")),
        agent="" if agent_id is None else dumps(check_id(agent_id, "agent_id")),
        speaker=None if speaker_id is None else user_ref(namespace, check_id(speaker_id, "speaker_id")),
        metadata=check_where(dumps(namespace), where),
        mentions=None if mentions is None else ExactId.parse(mentions, "mentions"),
    )


def session_info(doc: SessionDoc) -> SessionInfo:
    return SessionInfo(
        loads(doc.id),
        loads(doc.owner or None),
        moment(doc.created),
        moment(doc.active or doc.created),
        sum(last - first + 1 for first, last in ranges.subtract((1, doc.last_seq), doc.erasure.erased)),
        loads(doc.agent or None),
        loads(doc.compaction.summary),
        loads(doc.metadata),
    )


def _cursor(cursor: object, pattern: str) -> tuple[str, ...]:
    found = re.fullmatch(pattern, cursor) if isinstance(cursor, str) else None
    if found is None:
        raise InvalidInput("cursor must be the `next` of an earlier page")
    return found.groups()


async def stats(stores: Stores, caller: Caller, transcript: Transcript, parts: dict[str, int]) -> Stats:
    doc, key = transcript.doc, caller.ref.key
    state = await stores.live.state(key)
    counts: Counter[str] = Counter()
    by_role: Counter[str] = Counter()
    tally = await current_tally(stores, doc)
    tally = with_rows(tally, [row async for row in transcript.scan(tally.through + 1, transcript.last)])
    for kind, (messages, tokens) in tally.totals.items():
        counts[kind] += messages
        by_role[_ROLES[kind]] += tokens
    record = doc.notes()
    failure = await stores.work.last_failure(key)
    waiting = transcript.pending
    policy = stored_policy(state.policy if state else doc.policy_after())
    # A later writer's policy can't change the encoding that the session began with.
    encoding = state.encoding if state else doc.encoding or policy.encoding
    return Stats(
        session_id=loads(caller.ref.id),
        user_id=loads(doc.owner or None),
        agent_id=loads(doc.agent or None),
        policy=policy.model_copy(update={"encoding": encoding}),
        messages=counts.total(),
        rounds=counts[USER],
        tokens=by_role.total(),
        tokens_by_role=dict(by_role),
        context_tokens=sum(parts.values()),
        tokens_by_part=parts,
        summary_tokens=parts["memory"],
        notes=len(record.notes),
        summarized_through=record.through,
        unarchived=len(waiting),
        lag=max(time.time() - waiting[0].received / 1e6, 0.0) if waiting else 0.0,
        refused=await stores.refused.count(key),
        llm_calls=doc.compaction.usage.get("llm_calls", 0),
        llm_input_tokens=doc.compaction.usage.get("llm_input_tokens", 0),
        llm_output_tokens=doc.compaction.usage.get("llm_output_tokens", 0),
        summarizer_input_tokens=doc.compaction.usage.get("summarizer_input_tokens", 0),
        last_error=failure.cause if failure else None,
        fallbacks=doc.compaction.usage.get("fallbacks", 0),
        dropped_notes=doc.compaction.usage.get("dropped_notes", 0),
        metadata=loads(doc.metadata),
    )

"""Appending: check, count and serialize in the client, then one script in Redis."""

import asyncio
import json
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct

from memory_store import checks, json_size
from memory_store.codec import dumps, hash_id
from memory_store.context.bulk import MAX_WINDOW_BYTES
from memory_store.context.thinking import Basis
from memory_store.context.timestamps import PAUSE, marked
from memory_store.context.window import encode_line
from memory_store.errors import (
    BacklogFull,
    Conflict,
    Contended,
    InvalidInput,
    LargerThanLimit,
    SessionDeleted,
    Unavailable,
)
from memory_store.formats import (
    SYSTEM,
    USER,
    Message,
    Rewrite,
    check_messages,
    cost_of,
    is_simple,
    kind_of,
    rewritten,
    rewritten_data,
    simple_length,
    takes_prefix,
)
from memory_store.json_size import SMALL
from memory_store.messages.speakers import as_sent
from memory_store.messages.stored import microseconds, moment
from memory_store.names import user_key
from memory_store.policy import named_user_memory
from memory_store.session.rebuild import rebuild_for
from memory_store.session.rules import Caller
from memory_store.session.trim import FULL_WINDOW_BYTES, make_room, trim_window
from memory_store.storage import versions
from memory_store.storage.receipts import Receipt
from memory_store.storage.redis import append as script
from memory_store.storage.redis.batch import Batch, message_id
from memory_store.storage.redis.sessions import MAX_PENDING_BYTES
from memory_store.storage.redis.state import trim_point
from memory_store.storage.stores import Stores
from memory_store.tokens import load_tokenizer

_PAUSE = PAUSE // timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class Appended:
    ids: list[str]
    duplicate: bool
    """The idempotency key had been used for these messages, so nothing was stored."""


class Limits(NamedTuple):
    session_messages: int
    total_bytes: int


class Checked(Struct, frozen=True):
    """An append whose arguments are valid."""

    messages: list[Message]
    texts: list[str]
    size: int
    at: datetime | None
    metadata: str | None
    importance: float


def check_append(
    messages: Sequence[Any], at: object, importance: object, metadata: object, redact: Rewrite | None = None
) -> Checked:
    if not isinstance(messages, list | tuple):
        raise InvalidInput(f"messages must be a list of messages, not {type(messages).__name__}")
    if not 0 < len(messages) <= checks.MAX_APPEND_MESSAGES:
        raise InvalidInput(
            f"an append takes 1 to {checks.MAX_APPEND_MESSAGES:,} messages, not {len(messages):,}"
        )
    _check_extent(messages)
    checked, texts, total = [], [], 0
    for index, given in enumerate(messages):
        for each in (given,) if is_simple(given) else check_messages(given, f"messages[{index}]"):
            message = rewritten(each, redact) if redact else each
            text = dumps(message)
            size = len(text) if text.isascii() else len(text.encode())
            _check_size(index, size, total := total + size)
            checked.append(message)
            texts.append(text)
    if len(checked) > checks.MAX_APPEND_MESSAGES:
        raise InvalidInput(
            f"an append takes at most {checks.MAX_APPEND_MESSAGES:,} messages, and the steps of these "
            f"make {len(checked):,}"
        )
    if at is not None and not (
        isinstance(at, datetime) and at.utcoffset() is not None and 1 < at.year < 9999
    ):
        raise InvalidInput("at must be a datetime with a time zone")
    if (
        isinstance(importance, bool)
        or not isinstance(importance, int | float)
        or not 0 <= importance < math.inf
    ):
        raise InvalidInput("importance must be a number from 0 up")
    notes = None
    if metadata is not None:
        if not isinstance(metadata, Mapping):
            raise InvalidInput(f"metadata must be a dict, not {type(metadata).__name__}")
        if json_size.is_small(metadata, checks.MAX_METADATA_BYTES):
            fields = checks.plain(metadata, "metadata")
            notes = dumps(rewritten_data(fields, redact) if redact else fields)
        if notes is None or len(notes.encode()) > checks.MAX_METADATA_BYTES:
            raise InvalidInput("metadata is over its limit of 64 KiB")
    return Checked(checked, texts, total, at, notes, float(min(importance, 1e300)))


def _check_extent(messages: Sequence[Any]) -> None:
    """Refuse what is sure to be too large, before any time goes into copying it."""
    total = structure = 0
    for index, message in enumerate(messages):
        if not is_simple(message):
            extent = json_size.measure(
                message, checks.MAX_MESSAGE_BYTES, most_structure=checks.MAX_APPEND_STRUCTURE
            )
            _check_size(index, extent.size, total := total + extent.size, " or more")
            if (structure := structure + extent.structure) > checks.MAX_APPEND_STRUCTURE:
                raise InvalidInput(
                    f"messages[{index}]: this takes the append over its limit of "
                    f"{checks.MAX_APPEND_STRUCTURE:,} lists, objects and fields"
                )


def _check_size(index: int, size: int, total: int, or_more: str = "") -> None:
    if size > checks.MAX_MESSAGE_BYTES:
        raise InvalidInput(f"messages[{index}]: {size:,} bytes{or_more} is over the limit of 8 MiB a message")
    if total > checks.MAX_APPEND_BYTES:
        raise InvalidInput(f"messages[{index}]: this takes the append over its limit of 32 MiB")


def is_small(messages: object, metadata: object) -> bool:
    """Whether checking the append is quicker than handing it to a thread."""
    if type(messages) is not list or len(messages) > checks.MAX_APPEND_MESSAGES or metadata is not None:
        return json_size.is_small((messages, metadata))
    size = 0
    for message in messages:
        length = simple_length(message)
        size += json_size.measure(message, SMALL).size if length is None else length
        if size > SMALL:
            return False
    return True


async def append(
    stores: Stores,
    caller: Caller,
    policy: str,
    limits: Limits,
    given: Checked,
    key: str | None,
    version: int | None,
    basis: Basis,
    calibration: str = "",
    last: int | None = None,
) -> Appended:
    """With a `version`, and then also with a `last` seq, it is refused unless the session has those."""
    ref = caller.ref
    rules = caller.default_policy
    nonce = os.urandom(12).hex()
    if key is None:
        name = nonce
    elif given.size <= SMALL:
        name = keyed_name(ref.key, key, given.messages)
    else:
        name = await asyncio.to_thread(keyed_name, ref.key, key, given.messages)
    idempotency_hash = None if key is None else hash_id(key)
    encoding: str = rules.encoding
    at = given.at.isoformat() if given.at else None
    resumed: tuple[datetime, timedelta] | None = None
    deleted: set[int] = set()
    for tries_left in reversed(range(8)):
        await load_tokenizer(encoding)
        batch = Batch(
            name,
            caller.user,
            encoding,
            idempotency_hash,
            at,
            given.metadata,
            given.importance,
            [],
            agent=caller.agent,
            user_memory=named_user_memory(policy),
            speaker=caller.speaker,
        )
        if given.size <= SMALL:
            body, lines, tokens, rounds = _count(given, batch, resumed, deleted)
        else:
            body, lines, tokens, rounds = await asyncio.to_thread(_count, given, batch, resumed, deleted)
        request = script.AppendRequest(
            key=ref.key,
            namespace=ref.namespace,
            id=ref.id,
            user=caller.user,
            user_key=user_key(ref.namespace, caller.user),
            agent=caller.agent,
            policy=policy,
            encoding=encoding,
            trim_at=trim_point(0, 0, rules.max_tokens),
            trim_bytes=MAX_WINDOW_BYTES,
            max_window=FULL_WINDOW_BYTES,
            batch=name,
            nonce="" if key is None else nonce,
            if_version=-1 if version is None else version,
            if_last=-1 if last is None else last,
            tokens=tokens,
            rounds=rounds,
            max_messages=limits.session_messages,
            max_bytes=MAX_PENDING_BYTES,
            max_total=limits.total_bytes,
            said=str(microseconds(given.at)) if given.at else "",
            pause=_PAUSE,
            marked=resumed is not None,
            requests=basis.requests,
            from_transcript=basis.from_transcript,
            calibration=calibration,
            without_deleted=bool(deleted),
            shape=None if caller.user else _shape_of(batch),
        )
        answer = await stores.live.append(request, idempotency_hash, body, lines)
        if isinstance(answer, script.OverQuota):
            send = partial(stores.live.append, request, idempotency_hash, body, lines)
            answer = await stores.quotas.borrow(ref, answer, send)
        match answer:
            case script.Stored(stamp, needs_trim):
                ids = _ids(name, given)
                stores.receipts.add(ref.key, Receipt(ids[batch.messages[0][0]], stamp))
                if needs_trim:
                    # The append is stored. The next one trims instead, or a read rebuilds a damaged window.
                    with suppress(Unavailable):
                        await trim_window(stores, ref.key)
                return Appended(ids, False)
            case script.Duplicate():
                return Appended(_ids(name, given), True)
            case script.OtherFormat(found):
                versions.STATE.check(found)
            case script.OtherEncoding(stored_encoding):
                encoding = stored_encoding
            case script.Paused(last_said, said):
                resumed = given.at or moment(int(said)), timedelta(microseconds=int(said) - int(last_said))
            case script.SomeDeleted(indexes):
                deleted = indexes
            case script.Unverified(what):
                await _check_with_mongo(stores, caller, what)
            case script.OverQuota(limit, (_, alone)):
                raise _over_quota(limit, alone)
            case script.Refused("window_full") if tries_left:
                await make_room(stores, caller)
            case script.Refused("user" | "agent" as party):
                raise caller.refusal(party)
            case script.Refused(reason):
                _refuse(reason, limits, given)
    raise Contended


def _ids(batch_id: str, given: Checked) -> list[str]:
    return [message_id(batch_id, index) for index in range(len(given.messages))]


def _shape_of(batch: Batch) -> script.Shape | None:
    kinds = {kind for _, kind, _, _ in batch.messages}
    if kinds <= {USER, SYSTEM}:
        return None
    return "round" if USER in kinds else "reply"


def keyed_name(session_key: str, key: str, messages: Sequence[Message]) -> str:
    """Ids follow from the key, so that MongoDB still knows a repeat after Redis has forgotten the key."""
    return hash_id(session_key, key, json.dumps(messages, sort_keys=True))[:24]


def _count(
    given: Checked, batch: Batch, resumed: tuple[datetime, timedelta] | None, deleted: set[int]
) -> tuple[bytes, list[bytes], int, int]:
    """Fill the batch, but for the `deleted` indexes. Returns its body, window lines, tokens and rounds.

    `resumed` is the time of the append and the pause ahead of it, if a line is to be marked with them.
    """
    lines, tokens, rounds = [], 0, 0
    for index, (message, text) in enumerate(zip(given.messages, given.texts, strict=True)):
        if index in deleted:
            continue
        sent = as_sent(message, batch.speaker)
        kind, cost = kind_of(sent), cost_of(sent, batch.encoding)
        batch.messages.append((index, kind, cost, text))
        if resumed and takes_prefix(sent):
            sent, resumed = marked(sent, *resumed), None
            cost = cost_of(sent, batch.encoding)
        lines.append(encode_line(cost, kind, sent))
        tokens += cost
        rounds += kind == USER
    return batch.body(), lines, tokens, rounds


async def _check_with_mongo(stores: Stores, caller: Caller, what: str) -> None:
    """Redis would refuse the append, on a user, an agent or a version that it hasn't confirmed."""
    try:
        await rebuild_for(stores, caller)
    except Unavailable:
        if what != "version":
            raise caller.refusal(what) from None
        raise


def _over_quota(limit: int, alone: int) -> BacklogFull:
    cause = f"the namespace's max_bytes is {limit:,}; nothing was stored."
    if alone > limit:
        return LargerThanLimit(f"{cause} This append takes {alone:,} on its own: split it.")
    return BacklogFull(f"{cause} Try again once its messages have been archived.")


def _refuse(reason: str, limits: Limits, given: Checked) -> None:
    hint = "nothing was stored. " + (
        "This append is over the limit on its own: split it."
        if len(given.messages) > limits.session_messages or given.size > limits.total_bytes
        else "Are the workers and MongoDB running?"
    )
    raise {
        "closed": SessionDeleted(
            "the session was deleted, so this reply was not stored. To use its id again, give a user_id, "
            "or start with a user's message"
        ),
        "key": Conflict("this idempotency key was already used for other messages"),
        "version": Conflict("the session was rewound or deleted since that version; nothing was stored"),
        "session_full": BacklogFull(
            f"a session may have {limits.session_messages:,} messages or 128 MiB unarchived; {hint}"
        ),
        "window_full": BacklogFull(
            f"a session's window may hold {FULL_WINDOW_BYTES >> 20} MiB, and could not be trimmed; "
            "nothing was stored"
        ),
        "full": BacklogFull(f"Redis may hold {limits.total_bytes:,} bytes of unarchived messages; {hint}"),
    }[reason]

"""Migrations for what is stored beside each message: its kind, its cost and its flags.

The first release took every message for an OpenAI chat message. It stored Anthropic's tool turns as plain
turns of the user or the assistant, counted parts and signatures in another way, and saw no text in the parts
of a Responses message. Its records have format 1, as do most of those that the second release wrote. Both
releases counted the reasoning of open models as text, and gave inline media a flat price.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from pymongo import UpdateOne

from memory_store.codec import loads
from memory_store.context.window import COPY, OPENING, Line
from memory_store.errors import Damaged
from memory_store.formats import Message, cost_of, kind_of, sendable
from memory_store.policy import stored_policy
from memory_store.storage.migrations.appends import ENCODING, MESSAGES
from memory_store.storage.migrations.step import MALFORMED, Database, LiveSession
from memory_store.storage.mongo.connection import Document, guarded

_FORMAT = 3
_PAGE = 500
_SEQS_AT_ONCE = 5000
_CHAT_KINDS = "uacrs"
_CHAT_FIELDS = frozenset(["role", "content", "name", "tool_calls", "tool_call_id"])
_NOT_ONLY_TEXT = r'":\[|"type":"|signature'
"""Matches the JSON of every message whose kind or cost the first release may have got wrong."""
_REASONING = re.compile(r'"reasoning(_content)?":"')
_INLINE_MEDIA = re.compile(r'base64|"inline(Data|_data)"|"input_audio"|"file_data"')


def _may_be_miscounted(message: Message) -> bool:
    if type(message.get("content")) is list or not _CHAT_FIELDS.issuperset(message):
        return True
    return any(len(call) > 3 for call in message.get("tool_calls") or ())


def _corrected(text: str, tokens: int, stored_format: int, encoding: str) -> tuple[str, int]:
    """The kind and the cost that an append of this message would store today."""
    message = loads(text)
    sent = sendable(message)
    is_recounted = (
        (stored_format == 1 and _may_be_miscounted(message))
        or _REASONING.search(text)
        or _INLINE_MEDIA.search(text)
    )
    return kind_of(sent), cost_of(sent, encoding) if is_recounted else tokens


def correct_append(append: list[Any]) -> None:
    for entry in append[MESSAGES]:
        _, _, tokens, text = entry
        entry[1:3] = _corrected(text, tokens, append[0], append[ENCODING])


async def correct_transcript(database: Database, session: Document) -> None:
    """Rewrite the messages whose kind or cost changes. The others, which are most, stay as they are."""
    messages = database.mongo.collection("messages")
    encoding = session.get("encoding") or stored_policy(session.get("policy")).encoding
    suspects = [
        {"kind": {"$exists": True, "$nin": list(_CHAT_KINDS)}},
        {"format": 1, "json": {"$regex": _NOT_ONLY_TEXT}},
        {"kind": {"$in": ["a", "c"]}, "json": {"$regex": _REASONING.pattern}},
        {"json": {"$regex": _INLINE_MEDIA.pattern}},
    ]
    async for rows in _pages(database, session, {"format": {"$lt": _FORMAT}, "$or": suspects}):
        if writes := await asyncio.to_thread(_corrections, rows, encoding):
            await guarded(messages.bulk_write)(writes, ordered=False)


def _corrections(rows: list[Document], encoding: str) -> list[UpdateOne]:
    writes = []
    for row in rows:
        with suppress(Damaged, *MALFORMED):  # a damaged message is reported when it is read
            kind, tokens = _corrected(row["json"], row["tokens"], row["format"], encoding)
            if (kind, tokens) != (row["kind"], row["tokens"]):
                # A message that was erased meanwhile has no kind, and must not get one back.
                unchanged = {name: row[name] for name in ("_id", "session", "kind", "format")}
                writes.append(
                    UpdateOne(unchanged, {"$set": {"kind": kind, "tokens": tokens, "format": _FORMAT}})
                )
    return writes


def rewrite_window(session: LiveSession) -> None:
    """A line used to be `,seq,cost,"kind",message`, with the kind in upper case if it was shortened.

    The second release put its flags in white space, and had more kinds for other formats than chat.
    """
    lines = []
    for line in session.window.split(b"\n")[:-1]:
        seq, cost, letter, message = loads(f"[{line[1:].decode()}]")
        is_first_release = not line.endswith((b" ", b"\r"))
        if (message and is_first_release and (_may_be_miscounted(message) or "name" in message)) or (
            "reasoning_content" in message or "reasoning" in message or _INLINE_MEDIA.search(line.decode())
        ):
            message = sendable(message)
            cost = cost_of(message, session.state["encoding"])
        kind = letter if letter in (OPENING, COPY) else kind_of(message)
        lines.append(Line(seq, cost, kind, message, is_shortened=letter.isupper()).encode())
    session.window = b"".join(lines)


async def profile_skipped_text(database: Database, session: Document) -> None:
    """Only sessions that the first release read are affected. Their index records no analysis."""
    if not (session.get("owner") and session.get("profiled")):
        return
    unversioned = _messages_of(session) | {"analysis": None}
    if not await guarded(database.mongo.collection("segments").find_one)(unversioned, ["_id"]):
        return
    async for first, *_ in _pages(database, session, {"json": {"$regex": '"input_text"'}}):
        session["profiled"] = min(session["profiled"], first["seq"] - 1)
        await database.work.wake("profile", [session["_id"]])
        break


async def _pages(database: Database, session: Document, condition: Document) -> AsyncIterator[list[Document]]:
    """The session's messages that meet a condition, in order. Each query looks at a bounded number."""
    messages, of_session = database.mongo.collection("messages"), _messages_of(session)
    # A worker that died between two writes may have stored messages past the document's `last_seq`.
    newest = await guarded(messages.find_one)(of_session, {"seq": True, "_id": False}, sort=[("seq", -1)])
    after = 0
    while newest and after < newest["seq"]:
        query = of_session | {"seq": {"$gt": after, "$lte": after + _SEQS_AT_ONCE}} | condition
        cursor = messages.find(query, sort=[("seq", 1)], limit=-_PAGE, batch_size=_PAGE)
        rows = await guarded(cursor.to_list)(None)
        database.mongo.answered = time.monotonic()  # so that a waiting read knows that MongoDB is up
        after = rows[-1]["seq"] if rows else after + _SEQS_AT_ONCE
        if rows:
            yield rows


def _messages_of(session: Document) -> Document:
    return {"session": session["_id"], "life": session.get("life", 0)}

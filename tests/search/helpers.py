"""Conversations with something to find in them."""

import asyncio
import json
import random
from datetime import UTC, datetime, time, timedelta

from memory_store.messages.stored import StoredMessage
from memory_store.search.corpus import Corpus
from memory_store.search.query_text import Query
from memory_store.search.rank import rank
from memory_store.search.segment import Segment
from memory_store.storage.mongo.documents import SessionDoc
from tests.support.chat import assistant, user

MAY = datetime(2023, 5, 8, 12, tzinfo=UTC)
_WORDS = ("rain", "stone", "river", "light", "green", "cloud", "field", "road", "wind", "hill", "lamp")


def chatter(rounds, seed=0):
    """Rounds about nothing that a test asks for."""
    rng = random.Random(seed)
    return [
        say(f"{' '.join(rng.choices(_WORDS, k=12))} {seed}x{index}{end}")
        for index in range(rounds)
        for say, end in ((user, "u"), (assistant, "a"))
    ]


def segment(messages, first=1):
    rows = [
        StoredMessage("id", seq, "u", 0, json.dumps(message), 0)
        for seq, message in enumerate(messages, first)
    ]
    return Segment.build(SessionDoc("key"), (first, rows[-1].seq), rows, (), "o200k_base")


def ranked(sessions, query):
    return rank(Corpus(sessions), Query.of(query))


async def now_in_a_lasting_day(zone=UTC):
    """The time, for a test that needs "today" to stay the same. Just before midnight it waits."""
    now = datetime.now(zone)
    left = datetime.combine(now.date() + timedelta(1), time(), zone) - now
    if left < timedelta(seconds=20):
        await asyncio.sleep(left.total_seconds() + 0.1)
    return datetime.now(zone)


async def bury(memory, messages, session="s", **options):
    """Append the messages, and so much after them that they leave a small window."""
    appended = await memory.append(session, messages, **options)
    await memory.append(session, chatter(40), **options)
    return appended.ids


def recalled(context):
    """The text of the recalled message, or an empty string."""
    if not context.tokens_by_part["recalled"]:
        return ""
    newest = max(index for index, message in enumerate(context.messages) if message["role"] == "user")
    ahead = (message["content"] for message in reversed(context.messages[: newest + 1]))
    return next(text for text in ahead if isinstance(text, str) and text.startswith("<recalled>"))


async def found(memory, query, session="s", **options):
    return [hit.excerpt for hit in await memory.search(query, session_id=session, **options)]

"""Shared by the tests of notes and of summarizers."""

import json
import re
from datetime import UTC, datetime

from memory_worker.compaction.message_text import MessageText
from tests.support.chat import call, result, words

DAY = datetime(2025, 3, 4, tzinfo=UTC)


async def say(memory, messages, session_id="s", until="summarized", **options):
    appended = await memory.append(session_id, messages, **options)
    await memory.flush(session_id, until=until, timeout=90)
    return appended


def lookup(number, size=300):
    found = json.dumps({"order_id": f"ORD-{7000 + number}", "log": words(size)})
    return [call(f"c{number}"), result(f"c{number}", found)]


def said(text, role="user", seq=1, name=""):
    return MessageText(seq, role, name, DAY, text)


def reply(*changes):
    """An LLM's reply. A string is a note to add."""
    listed = [{"op": "add", "section": "done", "text": c} if isinstance(c, str) else c for c in changes]
    return json.dumps({"changes": listed}, ensure_ascii=False)


def asked(body):
    return body["messages"][-1]["content"]


def shown(body):
    """The seqs of the messages in a request."""
    return [int(seq) for seq in re.findall(r"^\[(\d+)\] ", asked(body), re.MULTILINE)]


def with_llm(llm, **settings):
    return {"llm_model": "scripted", "llm_base_url": llm.url, "llm_api_key": "sk-secret", **settings}


async def texts(memory, **whose):
    return [note.text for note in await memory.notes(**whose)]

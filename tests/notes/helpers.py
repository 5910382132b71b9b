"""Shared by the tests of notes and of summarizers."""

import json
import re
from datetime import UTC, datetime

from memory_store.notes.key_terms import key_terms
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


def reply(*changes, summary=""):
    """An LLM's reply, for `ScriptedLLM`. A string is a note to add about the user.

    A change with no `quote` gets one, from the message that it cites or shares most words with.
    """
    listed = [{"op": "add", "text": c} if isinstance(c, str) else c for c in changes]

    def answer(body):
        lines = re.findall(r"^\[(\d+)\] (\w+)[^:\n]*: (.*)", asked(body), re.MULTILINE)
        return as_json(*(_quoting(change, lines) for change in listed), summary=summary)

    return answer


def as_json(*changes, summary=""):
    return json.dumps({"changes": changes, "summary": summary}, ensure_ascii=False)


def _quoting(change, lines):
    terms = key_terms("forget" if change["op"] == "forget" else str(change.get("text")))
    _, role, text = max(
        lines,
        key=lambda line: (
            int(line[0]) == change.get("last"),
            line[1] == "user",
            len(terms & key_terms(line[2])),
        ),
        default=(0, "user", ""),
    )
    is_users = role == "user" and change.get("section", "goals") == "goals"
    return {"about": "user" if is_users else "session", "quote": text[:200]} | change


def asked(body):
    return body["messages"][-1]["content"]


def shown(body):
    """The seqs of the messages in a request."""
    return [int(seq) for seq in re.findall(r"^\[(\d+)\] ", asked(body), re.MULTILINE)]


def with_llm(llm, **settings):
    return {"llm_model": "scripted", "llm_base_url": llm.url, "llm_api_key": "sk-secret", **settings}


async def texts(memory, **whose):
    return [note.text for note in await memory.notes(**whose)]

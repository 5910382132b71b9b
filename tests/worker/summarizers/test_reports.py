"""Kinds of chat that other memories are reported to get wrong. Model-written and model-labelled.

A step is a new session (`chat`), or so many rounds of `filler` in it. A plain string is a user's message.
What is expected is checked on the user's `notes`, a `new` session's memory, or the last one's `summary`.
"""

import json
import re
from datetime import timedelta
from pathlib import Path

import pytest

from tests.notes.helpers import DAY, say, texts
from tests.support.chat import assistant, user, words

_CASES = json.loads(Path(__file__).with_name("reports.json").read_bytes())


def messages_of(step):
    if "filler" in step:
        return [m for n in range(step["filler"]) for m in (user(f"What is fact {n}?"), assistant(words(250)))]
    found = []
    for message, following in zip(step["chat"], [*step["chat"][1:], ""], strict=True):
        found.append(user(message) if isinstance(message, str) else message)
        if isinstance(message, str) and isinstance(following, str):
            found.append(assistant("Okay."))
    return found


@pytest.mark.parametrize("case", _CASES, ids=lambda case: case["kind"])
async def test_memory_holds_what_the_user_meant(memory, worker, case):
    day = 0
    for step in case["steps"]:
        day += "chat" in step
        await say(memory, messages_of(step), f"s{day}", "profiled", user_id="u", at=DAY + timedelta(days=day))
    shown = {
        "notes": "\n".join(await texts(memory, user_id="u")),
        "new": (await memory.context("new", user_id="u")).summary or "",
        "summary": (await memory.context(f"s{day}", user_id="u")).summary or "",
    }
    for place, text in shown.items():
        expected = case["expected"]
        assert [each for each in expected.get(f"{place}_show", ()) if each not in text] == [], text
        assert [each for each in expected.get(f"{place}_hide", ()) if each in text] == [], text
        assert [each for each in expected.get(f"{place}_hide_re", ()) if re.search(each, text)] == [], text

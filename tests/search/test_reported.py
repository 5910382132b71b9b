"""Faults that users of other products have reported, each with the query that shows it."""

import json
from pathlib import Path

import pytest

from tests.search.helpers import chatter, recalled
from tests.support.chat import assistant, text, user, words

CASES = json.loads(Path(__file__).with_name("reported_cases.json").read_bytes())
"""Model-labelled. A step is a new session (`chat`), `more` of it, or rounds of `filler`."""


def messages_of(step):
    if "filler" in step:
        return [each for asked in chatter(step["filler"])[::2] for each in (asked, assistant(words(220)))]
    said = step.get("chat") or step["more"]
    messages = []
    for this, following in zip(said, [*said[1:], ""], strict=True):
        messages.append(user(this) if isinstance(this, str) else this)
        if isinstance(this, str) and isinstance(following, str):
            messages.append(assistant("Okay."))
    return messages


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
async def test_a_reported_query(memory, case):
    expected, session = case["expected"], 0
    for step in case["steps"]:
        session += "chat" in step
        await memory.append(str(session), messages_of(step), user_id="u")

    context = await memory.context(str(session), query=expected["query"])
    hits = " ".join(hit.excerpt for hit in await memory.search(expected["query"], user_id="u", limit=3))

    for wanted in expected.get("found", ()):
        assert wanted in hits
        assert wanted in recalled(context)
    for secret in expected.get("not_found", ()):
        assert recalled(context)
        assert secret not in text(context)
    for line, most in expected.get("at_most", {}).items():
        assert recalled(context).count(line) <= most

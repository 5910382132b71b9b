"""Ordinary mistakes get an error that names their cause."""

import uuid

import pytest

from memory_store import InvalidInput, Policy
from tests.support.chat import user


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"session_id": uuid.UUID(int=1)}, "session_id .* not UUID$"),
        ({"session_id": "x" * 1000}, "session_id .* not 1,000$"),
        ({"user_id": 7}, "user_id .* not int$"),
        ({"if_version": "3"}, "if_version .* not str$"),
    ],
)
async def test_a_refusal_says_what_was_given(memory, arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        await memory.append(**{"session_id": "s", "messages": [user("a")], **arguments})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"name": None}, "name must be a string"),
        ({"context_window": "8000"}, "context_window .* not str"),
        ({"context_window": 0}, "context_window .* at least 1"),
        ({"reply_tokens": 8192}, "reply_tokens .* from 0 to 8,191"),
        ({"max_tokens": 7000}, "max_tokens .* from 1 to 6,144"),
        ({"reserve": 7000}, "^invalid policy: reserve must be less than max_tokens$"),
    ],
)
def test_a_policy_for_a_model_is_checked(arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        Policy.for_model(**{"name": "gpt-4", **arguments})


def test_a_policy_for_a_model_takes_a_lower_budget():
    assert Policy.for_model("gpt-4o", max_tokens=4000) == Policy(max_tokens=4000)

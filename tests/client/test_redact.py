"""`Memory(redact=)` changes text before anything is stored."""

import json
import re

import pytest

from memory_store import InvalidInput, SyncMemory, redact_secrets
from tests.support.chat import transcript, user
from tests.support.stores import everything_stored

CARD = "4111 1111 1111 1111"


def call(arguments):
    function = {"name": "pay1", "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]}


async def test_no_secret_reaches_either_store(connect, raw_redis, raw_mongo):
    memory = await connect(redact=redact_secrets)
    messages = [
        user(f"My card is {CARD}, for order A-12345."),
        {"role": "user", "content": [{"type": "text", "text": CARD}], "extra": {"said": [CARD]}},
        call({"password": "Hunter2!x9"}),
        {"role": "tool", "tool_call_id": "c1", "content": f"charged {CARD}"},
    ]
    given = json.dumps(messages)
    await memory.append("s", messages, user_id="u", metadata={"password": "Hunter2!x9", "plan": "pro"})
    await memory.pin("s", f"Card: {CARD}")
    await memory.add_note(f"Pays with {CARD}.", user_id="u")
    stored = everything_stored(raw_redis, raw_mongo)
    assert [word for word in (b"4111 ", b"Hunter2", b"A-12345", b"pro") if word in stored] == [
        b"A-12345",
        b"pro",
    ]
    assert json.dumps(messages) == given


async def test_ids_media_and_json_survive_any_function(connect):
    memory = await connect(redact=lambda text: re.sub(r"\d+", "<n>", text))
    image = {
        "role": "user",
        "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA11"}}],
    }
    await memory.append("s", [image, call({"amount": 12, "to": "b7"})])
    first, second = await transcript(memory, "s")
    (stored,) = second["tool_calls"]
    assert (first, stored["id"], stored["function"]["name"]) == (image, "c1", "pay1")
    assert json.loads(stored["function"]["arguments"]) == {"amount": "<n>", "to": "b<n>"}


def test_a_bad_function_is_refused(urls):
    with pytest.raises(InvalidInput, match="redact must be a function"):
        SyncMemory(*urls, redact=True)
    with SyncMemory(*urls, redact=lambda text: None) as memory:
        with pytest.raises(InvalidInput, match="redact must return text"):
            memory.append("s", [user("hello")])
        assert not memory.history("s").items

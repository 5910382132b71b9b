"""What Anthropic's API accepts: the SDK's types, and the rules that types can't state."""

import json
import re
from collections.abc import Iterator

from anthropic.types import MessageParam, TextBlockParam
from pydantic import TypeAdapter

_TYPES = TypeAdapter(tuple[list[TextBlockParam], list[MessageParam]])
THINKING = ("thinking", "redacted_thinking")


def _consumed(value):
    """pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {name: _consumed(item) for name, item in value.items()}
    return [_consumed(item) for item in value] if isinstance(value, list | tuple | Iterator) else value


def assert_accepted(request):
    """Only the last calls may lack results, since the caller has yet to run them."""
    system, messages = request.get("system", []), request["messages"]
    assert request.get("system") != []
    # Validation drops a field that the types don't have, so the comparison finds those too.
    assert _consumed(_TYPES.validate_python((system, messages))) == [system, messages]
    json.dumps(request, ensure_ascii=False, allow_nan=False).encode()

    ids, waiting = [], set()
    for index, message in enumerate(messages):
        blocks = message["content"]
        kinds = [block["type"] for block in blocks]
        assert blocks
        assert message["role"] == ("user", "assistant")[index % 2]
        if message["role"] == "assistant":
            assert not waiting
            assert not {"tool_result", "image", "document"} & set(kinds)
            assert kinds[-1] not in THINKING
            assert kinds[0] in THINKING or not set(THINKING) & set(kinds)
            waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
            ids += [block["id"] for block in blocks if block["type"] == "tool_use"]
            continue
        assert not {"tool_use", *THINKING} & set(kinds)
        for block in blocks:
            if block["type"] == "tool_result":
                waiting.remove(block["tool_use_id"])
            else:
                assert not waiting, "results come first"
    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]+", name) for name in ids)

    outer = [*system, *(block for message in messages for block in message["content"])]
    results = [block.get("content", []) for block in outer if block["type"] == "tool_result"]
    inner = [block for content in results if isinstance(content, list) for block in content]
    assert all(block["text"].strip() for block in outer + inner if block["type"] == "text")
    assert not any("cache_control" in block for block in inner)
    lives = [block["cache_control"].get("ttl", "5m") for block in outer if "cache_control" in block]
    assert len(lives) <= 4
    assert lives == sorted(lives), "1h comes before 5m"
    if messages and messages[-1]["role"] == "assistant":
        assert not outer[-1].get("text", "")[-1:].isspace()


def cached_form(request):
    """What the prompt cache compares: the blocks in order, without their marks."""
    turns = [{"role": "system", "content": request.get("system", [])}, *request["messages"]]
    return [
        (turn["role"], {name: value for name, value in block.items() if name != "cache_control"})
        for turn in turns
        for block in turn["content"]
    ]

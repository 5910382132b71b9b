"""What each provider accepts: its SDK's types, and the rules that types can't state.

Nothing here uses the product's code. Only the last calls may lack results, as the caller has yet to run them.
"""

import json
import re
from collections.abc import Iterator
from functools import cache

import tiktoken
from pydantic import TypeAdapter

THINKING = ("thinking", "redacted_thinking")
OUTPUTS = {
    "function_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "shell_call": "shell_call_output",
    "apply_patch_call": "apply_patch_call_output",
    "computer_call": "computer_call_output",
    "program": "program_output",
}


@cache
def _types(name):
    if name == "openai":
        from openai.types.chat import ChatCompletionMessageParam as Item
    elif name == "responses":
        from openai.types.responses import ResponseInputItemParam as Item
    else:
        from anthropic.types import MessageParam as Item
    return TypeAdapter(list[Item])


def _consumed(value):
    """pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {name: _consumed(item) for name, item in value.items()}
    return [_consumed(item) for item in value] if isinstance(value, list | tuple | Iterator) else value


def assert_typed(name, request):
    """The SDK's types know every field. Validation drops one that they don't have, so compare too."""
    if name == "gemini":
        from google.genai import types

        types.GenerateContentConfig(**request.get("config", {}))
        for content in request["contents"]:
            types.Content.model_validate(content)
        return
    messages = request["input" if name == "responses" else "messages"]
    if name == "anthropic":  # what else a system message can hold is only in the beta's types
        messages = [each for each in messages if each["role"] != "system"]
    if "system" in request:
        messages = [{"role": "user", "content": request["system"]}, *messages]
    assert _consumed(_types(name).validate_python(messages)) == messages


def assert_accepted(name, request):
    json.dumps(request, ensure_ascii=False, allow_nan=False).encode()
    {"openai": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}[name](**request)


def _chat(messages):
    ids, waiting = [], []
    for message in messages:
        role, content = message["role"], message.get("content")
        kinds = {part["type"] for part in content} if isinstance(content, list) else set()
        assert kinds <= ({"text", "image_url", "input_audio", "file"} if role == "user" else {"text"})
        assert re.fullmatch(r"[^\s<|\\/>]{1,64}", message.get("name", "a"))
        if role == "tool":
            waiting.remove(message["tool_call_id"])
            continue
        assert not waiting, "a call without its result"
        assert content or message.get("tool_calls") or (role != "assistant" and content == "")
        waiting = [call["id"] for call in message.get("tool_calls", ())]
        ids += waiting
    assert len(set(ids)) == len(ids)
    assert all(0 < len(each) <= 40 for each in ids)


def _responses(**request):
    items, ids, waiting, running = request["input"], [], {}, {}
    for index, item in enumerate(items):
        kind = item.get("type", "message")
        if "caller" in item:
            assert running.get(item["caller"]["caller_id"]) == "program_output", "a call without its program"
        if kind == "reasoning" and "id" in item:
            after = items[index + 1]
            assert after.get("role", "assistant") == "assistant", "reasoning needs the item after it"
            assert after.get("type") not in OUTPUTS.values()
        elif kind in OUTPUTS:
            (running if item.get("async") or kind == "program" else waiting)[item["call_id"]] = OUTPUTS[kind]
            ids.append(item["call_id"])
        elif kind in OUTPUTS.values():
            assert (waiting if item["call_id"] in waiting else running).pop(item["call_id"]) == kind
        elif kind == "message":
            assert not waiting or item["role"] == "assistant", "a call without its output"
            wanted = {"input_text", "input_image", "input_file", "input_audio"}
            if isinstance(item["content"], list):
                kinds = {part["type"] for part in item["content"]}
                assert kinds <= ({"output_text", "refusal"} if item["role"] == "assistant" else wanted)
        if needed := re.search(r"after_(rs_\d+)", item.get("id", "")):  # the tests' ids name their reasoning
            assert needed[1] in [earlier.get("id") for earlier in items[:index]], (
                "an id without its reasoning"
            )
    assert len(set(ids)) == len(ids)
    assert all(0 < len(each) <= 64 for each in ids)


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _anthropic(messages, system=None, tools=()):
    assert system != []
    turns = []
    for index, message in enumerate(messages):  # the API joins neighbours of one role
        if message["role"] == "system":
            later = [each["role"] for each in messages[index:] if each["role"] != "system"]
            assert turns[-1][0] == "user", "a system message follows a user's turn"
            assert later[:1] != ["user"], "a system message precedes a reply"
            continue
        assert message.keys() == {"role", "content"}
        assert message["content"]
        assert blocks_of(message)[-1]["type"] not in THINKING
        if not turns or turns[-1][0] != message["role"]:
            turns.append((message["role"], []))
        turns[-1][1].extend(blocks_of(message))
    ids, waiting, running, open_calls = [], set(), set(), set()
    for index, (role, blocks) in enumerate(turns):
        assert role == ("user", "assistant")[index % 2]
        assert role == "user" or not waiting
        results = [block["type"] == "tool_result" for block in blocks]
        assert results == sorted(results, reverse=True), "results come first"
        for block in blocks:
            kind = block["type"]
            if kind == "tool_result":
                assert role == "user"
                (waiting if block["tool_use_id"] in waiting else open_calls).remove(block["tool_use_id"])
                if block.get("status") == "running":
                    open_calls.add(block["tool_use_id"])
            elif role == "user":
                assert not waiting, "results come first"
                assert not running or blocks[0]["type"] == "tool_result", "a server tool without its result"
                assert kind in ("text", "image", "document", "search_result")
            elif kind == "tool_use":
                waiting.add(block["id"])
                ids.append(block["id"])
            elif kind in ("server_tool_use", "mcp_tool_use"):
                running.add(block["id"])
            elif kind.endswith("_tool_result"):
                running.remove(block["tool_use_id"])
            else:
                assert kind in ("text", "compaction", "fallback", *THINKING)
    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]+", each) for each in ids)

    outer = [*tools, *(system or ()), *(block for _, blocks in turns for block in blocks)]
    inner = [
        b
        for block in outer
        if block.get("type") == "tool_result" and "content" in block
        for b in blocks_of(block)
    ]
    assert all(block["text"].strip() for block in outer if block.get("type") == "text")
    lives = [block["cache_control"].get("ttl", "5m") for block in outer if "cache_control" in block]
    assert len(lives) + sum("cache_control" in block for block in inner) <= 4
    assert lives == sorted(lives), "1h comes before 5m"
    if turns and messages[-1]["role"] == "assistant":
        assert not outer[-1].get("text", "")[-1:].isspace()


def _field(part, name):
    return part.get(name) or part.get(re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", name))


def _gemini(contents, config=None):
    waiting, before = [], None
    for index, content in enumerate(contents):
        assert content.keys() <= {"role", "parts"}
        assert content["role"] in (("user", "model") if index else ("user",))
        parts = content.get("parts", ())
        assert parts or content["role"] == "model"
        responses = [body for part in parts if (body := _field(part, "functionResponse"))]
        if waiting or responses:
            called, answered = [call["name"] for call in waiting], [body["name"] for body in responses]
            assert content["role"] == "user"
            if index < len(contents) - 1:
                assert sorted(answered) == sorted(called), "one response for each call, in one content"
            assert all(answered.count(name) <= called.count(name) for name in answered)
            assert {body["id"] for body in responses if "id" in body} <= {call.get("id") for call in waiting}
        calling = [part for part in parts if _field(part, "functionCall")]
        waiting = [_field(part, "functionCall") for part in calling]
        if calling:
            assert (before, content["role"]) == ("user", "model"), "a call follows a user's turn"
            assert _field(calling[0], "thoughtSignature"), "the first call of a step is signed"
        before = content["role"]


def least_tokens(value, encoding: tiktoken.Encoding):
    """What a provider bills for a request at the least: its words, names and arguments, and 3 a message."""
    if isinstance(value, list):
        return sum(least_tokens(item, encoding) for item in value)
    if not isinstance(value, dict) or value.get("type") in (*THINKING, "reasoning") or value.get("thought"):
        return 0
    total = 3 * ("role" in value)
    for name, item in value.items():
        if name in ("input", "args") and isinstance(item, dict):
            total += len(
                encoding.encode_ordinary(json.dumps(item, ensure_ascii=False, separators=(",", ":")))
            )
        elif not isinstance(item, str):
            total += least_tokens(item, encoding)
        elif name in (
            "content",
            "text",
            "name",
            "arguments",
            "input",
            "output",
            "error",
            "stdout",
            "system_instruction",
        ):
            total += len(encoding.encode_ordinary(item))
    return total

"""A writer's chat messages in the other providers' formats.

It covers what `Talk` says in such a session, where a step has one call.
"""

import json

FORMATS = ("responses", "anthropic", "gemini")


def compact_json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def in_format(name, message):
    if name == "openai":
        return message
    role, text = message["role"], message["content"]
    if role == "tool":
        call_id = message["tool_call_id"]
        response = {"id": call_id, "name": "lookup", "response": {"output": text}}
        shapes = (
            {"type": "function_call_output", "call_id": call_id, "output": text},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": text}]},
            {"role": "user", "parts": [{"function_response": response}]},
        )
    elif text is None:
        ((call_id, function),) = ((call["id"], call["function"]) for call in message["tool_calls"])
        named, given = {"id": call_id, "name": function["name"]}, json.loads(function["arguments"])
        shapes = (
            {"type": "function_call", "call_id": call_id, **function},
            {"role": role, "content": [{"type": "tool_use", **named, "input": given}]},
            {
                "role": "model",
                "parts": [{"function_call": {**named, "args": given}, "thought_signature": "c2ln"}],
            },
        )
    else:
        shapes = (
            {"type": "message", "role": role, "content": text},
            message,
            {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]},
        )
    return shapes[FORMATS.index(name)]

"""Anthropic's Messages API and OpenAI's Responses API on loopback, refusing what the real ones would.

A reply is text, or a list of content blocks or output items. Anything wrong with a request fails the
`with` block.
"""

import hashlib
import json

from memory_store import tokens
from tests.formats import rules
from tests.support.llm import Raw, ScriptedLLM

THINKING = {"type": "thinking", "thinking": "Hm."}
"""The server signs it for the request that it answers."""
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "rain"}}
NO_HITS = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}


def text(words):
    return {"type": "text", "text": words}


def tool_use(name, call_id, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def function_call(name, number, **arguments):
    """A call, after the reasoning that its id depends on."""
    call = {"type": "function_call", "id": f"fc_after_rs_{number}", "call_id": f"call_{number}", "name": name}
    reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "x" * 999}
    return [reasoning, call | {"arguments": json.dumps(arguments), "status": "completed"}]


def billed(body):
    """The least that a request costs."""
    beside = [body.get("instructions") or "", json.dumps(body.get("tools") or "")]
    return rules.least_tokens(
        [body["input"], *({"text": each} for each in beside)], tokens.load("o200k_base")
    )


class Providers(ScriptedLLM):
    @property
    def bodies(self):
        return [request.body for request in self.requests]

    def block_types(self):
        """Of the replies in the newest request to Anthropic."""
        replies = [message for message in self.bodies[-1]["messages"] if message["role"] == "assistant"]
        return [block["type"] for message in replies for block in rules.blocks_of(message)]

    def _choose(self, request):
        answer = {"/v1/messages": _message, "/v1/responses": _response}.get(request.path)
        if answer is None:
            return super()._choose(request)
        return answer(request.body, self.replies.popleft(), len(self.requests))


def _signature(body, end):
    messages = [(message["role"], rules.blocks_of(message)) for message in body["messages"][:end]]
    prefix = json.dumps([body.get("system"), body.get("tools"), messages], sort_keys=True)
    return hashlib.sha256(prefix.encode()).hexdigest() * 20


def _message(body, reply, number):
    rules.assert_accepted("anthropic", {"messages": body["messages"]})
    for index, message in enumerate(body["messages"]):
        for block in rules.blocks_of(message):
            if block["type"] == "thinking":
                assert block["signature"] == _signature(body, index), "bound to a different conversation"
    blocks = [text(reply)] if isinstance(reply, str) else reply
    signed = THINKING | {"signature": _signature(body, len(body["messages"]))}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"]}
    message["content"] = [signed if block == THINKING else block for block in blocks]
    message["stop_reason"] = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
    return Raw(200, message | {"usage": {"input_tokens": 1, "output_tokens": 1}})


def _response(body, reply, number):
    rules.assert_accepted("responses", {"input": body["input"]})
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply, "annotations": []}]
        message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
        reply = [message | {"content": content}]
    response = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": body["model"]}
    response |= {"status": "completed", "output": reply, "parallel_tool_calls": True}
    response |= {"tool_choice": "auto", "tools": []}
    if not body.get("stream"):
        return Raw(200, response)
    events = [
        {"type": "response.output_item.done", "output_index": n, "item": i} for n, i in enumerate(reply)
    ]
    events.append({"type": "response.completed", "response": response})
    lines = (f"data: {json.dumps(event | {'sequence_number': n})}\n\n" for n, event in enumerate(events))
    return Raw(200, "".join(lines), {"Content-Type": "text/event-stream"})

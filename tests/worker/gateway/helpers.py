import json

IDS = {"X-Session-Id": "s", "X-User-Id": "ann"}


async def ask(api, messages, headers=IDS, **fields):
    body = {"model": "m", "messages": messages, **fields}
    return await api.post("/v1/chat/completions", json=body, headers=headers)


async def answer(api, messages, headers=IDS, **fields):
    """The conversation with its reply, as an app would keep it."""
    response = await ask(api, messages, headers, **fields)
    assert response.status_code == 200, response.text
    return [*messages, {"role": "assistant", "content": response.json()["choices"][0]["message"]["content"]}]


def event(delta=None, finish_reason=None, **fields):
    choices = [{"index": 0, "delta": delta or {}, "finish_reason": finish_reason}]
    return b"data: %s\n\n" % json.dumps({"choices": choices, **fields}, ensure_ascii=False).encode()


def sent(llm):
    """The messages of the upstream's last request."""
    return llm.requests[-1].body["messages"]

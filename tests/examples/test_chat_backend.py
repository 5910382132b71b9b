"""The chat backend, behind a real server."""

import asyncio
import json
import socket
import threading

import httpx
import pytest
import uvicorn

from examples.chat_backend import INSTRUCTIONS, app
from tests.support import llm as script
from tests.support.chat import assistant, eventually, system, transcript, user, words


@pytest.fixture
def llm():
    with script.ScriptedLLM() as llm:
        yield llm


@pytest.fixture
async def server(urls, llm, monkeypatch):
    names = ("MEMORY_REDIS_URL", "MEMORY_MONGO_URL", "OPENAI_BASE_URL", "OPENAI_API_KEY")
    for name, value in zip(names, (*urls, llm.url, "test"), strict=True):
        monkeypatch.setenv(name, value)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started)
        yield server
        server.should_exit = True
        await serving


@pytest.fixture
async def chat(server):
    options = {"headers": {"X-User": "ann"}, "timeout": 60, "trust_env": False}
    async with httpx.AsyncClient(base_url=f"{server.url}/chats/1", **options) as client:
        yield client


def events(response):
    assert response.status_code == 200
    pairs = (block.split("\n") for block in response.text.strip().split("\n\n"))
    return [(name.removeprefix("event: "), json.loads(data.removeprefix("data: "))) for name, data in pairs]


def send(chat, text, **options):
    return chat.post("/messages", json={"id": text, "text": text}, **options)


async def slow(llm, request):
    """Start a request whose model waits. Awaiting what this returns lets it go on, and gives its events."""
    asked, go = threading.Event(), threading.Event()
    llm.replies.append(lambda body: (asked.set(), go.wait(60), "Too late.")[-1])
    task = asyncio.create_task(request)
    await eventually(asked.is_set)

    async def finish():
        go.set()
        return events(await task)

    return finish()


async def test_a_reply_is_streamed_stored_and_remembered(chat, llm, memory):
    llm.replies += ["你好！\n\nHow can I help?", "Monday."]
    *pieces, last = events(await send(chat, "Hi"))
    assert len(pieces) > 1
    assert "".join(text for _, text in pieces) == "你好！\n\nHow can I help?"
    assert last == ("done", (await memory.history("1")).items[1].id)
    await send(chat, "When?")
    talk = [user("Hi"), assistant("你好！\n\nHow can I help?"), user("When?")]
    assert llm.requests[1].body["messages"] == [system(INSTRUCTIONS), *talk]


async def test_regenerating_replaces_the_last_reply(chat, llm, memory):
    llm.replies += ["One.", "Two.", "Three.", "Four."]
    await send(chat, "a")
    await send(chat, "b")
    for _ in range(2):
        assert events(await chat.post("/regenerate"))[-1][0] == "done"
        assert llm.requests[-1].body == llm.requests[1].body
    assert await transcript(memory, "1") == [user("a"), assistant("One."), user("b"), assistant("Four.")]


async def test_refusals_store_nothing(chat, llm, memory):
    llm.replies.append("One.")
    assert (await chat.post("/regenerate")).status_code == 404
    await send(chat, "a")
    assert (await send(chat, "a")).status_code == 409
    assert (await send(chat, "")).status_code == 422
    assert (await send(chat, "b", headers={"X-User": "bob"})).status_code == 403
    assert (await chat.post("/regenerate", headers={"X-User": "bob"})).status_code == 403
    assert await transcript(memory, "1") == [user("a"), assistant("One.")]


@pytest.mark.system
async def test_a_client_that_leaves_ends_the_models_stream_and_can_ask_again(chat, llm, memory, server):
    llm.replies += [words(300_000), "Short."]
    async with chat.stream("POST", "/messages", json={"id": "a", "text": "a"}) as response:
        assert (await anext(response.aiter_lines())) == "event: text"
    await eventually(lambda: not server.server_state.tasks and not llm._server.connections)
    assert await transcript(memory, "1") == [user("a")]
    await chat.post("/regenerate")
    assert await transcript(memory, "1") == [user("a"), assistant("Short.")]


async def test_a_failed_model_leaves_the_question_open(chat, llm, memory):
    cut = 'data: {"choices": [{"index": 0, "delta": {"content": "Hal"}, "finish_reason": null}]}\n\n'
    llm.replies += [script.unauthorized(), script.Raw(200, cut, {"Content-Type": "text/event-stream"})]
    assert (await send(chat, "a")).status_code == 502
    assert events(await chat.post("/regenerate")) == [("text", "Hal"), ("error", "failed")]
    assert await transcript(memory, "1") == [user("a")]


async def test_a_reply_that_was_overtaken_is_dropped(chat, llm, memory):
    late = await slow(llm, send(chat, "a"))
    llm.replies.append("In time.")
    await chat.post("/regenerate")
    assert (await late)[-1] == ("error", "superseded")
    assert await transcript(memory, "1") == [user("a"), assistant("In time.")]


async def test_a_reply_does_not_bring_back_a_deleted_chat(chat, llm, memory):
    late = await slow(llm, send(chat, "a"))
    await memory.delete("1")
    assert (await late)[-1] == ("error", "superseded")
    assert await transcript(memory, "1") == []

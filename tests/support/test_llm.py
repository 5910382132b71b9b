"""The scripted server, as the real SDK sees it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support import llm as script
from tests.support.llm import FAULTS, ScriptedLLM

ASK = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture
def llm():
    with ScriptedLLM() as server:
        yield server


@pytest.fixture
def client(llm):
    with openai.OpenAI(base_url=llm.url, api_key="key", max_retries=0) as sdk:
        yield sdk


def say(client, **options):
    return client.chat.completions.create(**ASK, **options).choices[0].message.content


def test_the_queue_comes_before_the_default(llm, client):
    llm.replies.append("first")
    llm.default = lambda body: body["model"]
    assert [say(client), say(client)] == ["first", "m"]
    assert [request.body for request in llm.requests] == [ASK, ASK]
    assert llm.requests[0].headers["authorization"] == "Bearer key"


@pytest.mark.parametrize("streamed", [False, True])
def test_text_and_tool_calls_arrive_whole(llm, client, streamed):
    llm.default = script.tool_calls(
        ("find", {"order": "A-12345"}), ("wait", {}), content="我来查一下。\nOne moment."
    )
    if streamed:
        with client.chat.completions.stream(**ASK, stream_options={"include_usage": True}) as stream:
            completion = stream.get_final_completion()
    else:
        completion = client.chat.completions.create(**ASK)
    (choice,) = completion.choices
    calls = [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls]
    assert calls == [("find", {"order": "A-12345"}), ("wait", {})]
    assert (choice.message.content, choice.finish_reason) == ("我来查一下。\nOne moment.", "tool_calls")
    assert completion.usage.total_tokens > 0


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("server_error", openai.InternalServerError),
        ("unauthorized", openai.AuthenticationError),
        ("dropped", openai.APIConnectionError),
        ("hang", openai.APITimeoutError),
    ],
)
def test_faults_that_raise(llm, client, fault, error):
    llm.default = FAULTS[fault]
    with pytest.raises(error):
        say(client, timeout=0.2 if fault == "hang" else 60)


def test_a_rate_limit_says_when_to_retry(llm, client):
    llm.default = script.rate_limited(retry_after=7)
    with pytest.raises(openai.RateLimitError) as raised:
        say(client)
    assert raised.value.response.headers["retry-after"] == "7"


def test_faults_that_return_normally(llm, client):
    def get(fault):
        llm.replies.append(FAULTS[fault])
        return client.chat.completions.create(**ASK)

    assert get("empty").choices[0].message.content == ""
    assert get("refusal").choices[0].message.refusal
    assert get("no_choices").choices == []
    assert get("cut_off").choices[0].finish_reason == "length"
    assert get("content_filter").choices[0].finish_reason == "content_filter"
    assert get("html").startswith("<!doctype html>")


def test_an_unsupported_parameter_uses_up_no_reply(llm, client):
    llm.unsupported.add("temperature")
    llm.replies.append("fine")
    with pytest.raises(openai.BadRequestError) as raised:
        say(client, temperature=0)
    assert raised.value.param == "temperature"
    assert say(client) == "fine"


def test_embeddings_put_shared_words_close(llm, client):
    data = client.embeddings.create(model="e", input=["red order", "my red order", "天气"]).data
    query, near, far = (each.embedding for each in data)
    assert query == pytest.approx(script.embed("red order"))
    assert sum(map(float.__mul__, query, near)) > sum(map(float.__mul__, query, far))
    llm.embeddings = script.server_error()
    with pytest.raises(openai.InternalServerError):
        client.embeddings.create(model="e", input="x")


def test_requests_are_served_side_by_side(llm, client):
    together = threading.Barrier(4, timeout=60)
    llm.default = lambda body: str(together.wait())
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(say, [client] * 4)) == ["0", "1", "2", "3"]


def test_a_script_that_raises_fails_the_test():
    with (
        pytest.raises(AssertionError, match="KeyError"),
        ScriptedLLM(lambda body: body["absent"]) as llm,
        openai.OpenAI(base_url=llm.url, api_key="key", max_retries=0) as client,
        pytest.raises(openai.InternalServerError),
    ):
        say(client)

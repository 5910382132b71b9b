"""Answers of real providers whose status doesn't say whose fault it is."""

import json

import pytest

from memory_settings import Settings
from memory_worker.summarizers import open_summarizer
from memory_worker.summarizers.base import Outage, Rejected, Task
from tests.notes.helpers import as_json, reply, said, with_llm
from tests.support.chat import words
from tests.support.llm import Raw, ScriptedLLM, cut_off, error

TASK = Task("session", [], [said("I paid.")], "o200k_base")
FLAGGED = {"error": {"code": 403, "message": "Refused", "metadata": {"flagged_input": "I paid."}}}


def summarizer(llm, **settings):
    return open_summarizer(Settings(**with_llm(llm, **settings)))


def counted(**usage):
    return Raw(200, {"choices": [{"message": {"content": as_json()}}], "usage": usage})


def caps(llm):
    return [request.body.get("max_completion_tokens") for request in llm.requests]


@pytest.mark.parametrize(
    ("replies", "kind"),
    [
        ([error(400, "Your account is not in good standing", code="Overdue")] * 2, Outage),
        ([error(400, "Flagged: my credit and billing"), reply()], Rejected),
        ([Raw(403, FLAGGED)], Rejected),
        ([Raw(200, FLAGGED)], Rejected),
        ([error(403, "Your region is not supported")], Outage),
        ([error(429, "Request too large for this model on tokens per min")], Rejected),
    ],
)
async def test_a_fault_of_the_batch_is_told_from_one_of_the_account(replies, kind):
    with ScriptedLLM(replies) as llm:
        async with summarizer(llm) as model:
            with pytest.raises(kind):
                await model.summarize(TASK)
    assert ["I paid" in json.dumps(request.body) for request in llm.requests] == [True, False][: len(replies)]


@pytest.mark.parametrize(
    "answer", [counted(prompt_tokens=4096), error(400, "This model's maximum context length is 4096 tokens.")]
)
async def test_a_window_that_is_smaller_than_set_is_learned(answer):
    with ScriptedLLM([answer]) as llm:
        async with summarizer(llm) as model:
            with pytest.raises(Outage, match="MEMORY_LLM_WINDOW"):
                await model.summarize(Task("session", [], [said(words(6000))], "o200k_base"))
            assert model.batch_tokens < 2048


async def test_a_thrifty_tokenizer_whose_count_looks_like_a_window_lowers_nothing():
    with ScriptedLLM([counted(prompt_tokens=4500), counted(prompt_tokens=4096)]) as llm:
        async with summarizer(llm) as model:
            before = model.batch_tokens
            for length in (5000, 4500):
                assert await model.summarize(Task("session", [], [said(words(length))], "o200k_base"))
            assert model.batch_tokens == before


async def test_a_reply_that_reasoning_used_up_gets_as_large_a_cap_as_the_endpoint_takes():
    def answer(body):
        cap = body["max_completion_tokens"]
        if cap > 16_384:
            return error(400, f"max_tokens is too large: {cap}")
        return reply("Paid") if cap > 4096 else cut_off("")

    with ScriptedLLM(answer) as llm:
        async with summarizer(llm) as model:
            assert await model.summarize(TASK)
            assert await model.summarize(TASK)
    assert caps(llm) == [4096, 25_000, 12_500, 12_500]


async def test_a_cap_that_was_ignored_is_sent_under_its_older_name():
    with ScriptedLLM(default=counted(completion_tokens=9000)) as llm:
        async with summarizer(llm) as model:
            await model.summarize(TASK)
            await model.summarize(TASK)
    assert (caps(llm), llm.requests[1].body["max_tokens"]) == ([4096, None], 4096)


async def test_a_base_url_may_have_a_query():
    with ScriptedLLM([reply("Paid")]) as llm:
        async with summarizer(llm, llm_base_url=f"{llm.url}?api-version=preview") as model:
            assert await model.summarize(TASK)


def completed(content, finish_reason="stop", usage=None, **fields):
    choice = {"message": {"content": content, **fields}, "finish_reason": finish_reason}
    return Raw(200, {"choices": [choice], "usage": usage})


def mistral(body):
    """It refuses a field that it doesn't know, and answers in chunks."""
    if "max_completion_tokens" in body:
        detail = {"type": "extra_forbidden", "loc": ["body", "max_completion_tokens"], "msg": "Not permitted"}
        return Raw(422, {"object": "error", "message": {"detail": [detail]}, "type": "invalid_request_error"})
    text = reply("Paid")(body)
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Let me see: {}"}]}
    return completed([thought, {"type": "text", "text": text[:9]}, {"type": "text", "text": text[9:]}])


async def test_mistral_works():
    with ScriptedLLM(mistral) as llm:
        async with summarizer(llm) as model:
            for _ in range(2):
                assert [change.note.text for change in (await model.summarize(TASK)).changes] == ["Paid"]
    assert [request.body.get("max_tokens") for request in llm.requests] == [None, 4096, 4096]


@pytest.mark.parametrize(
    "shaped",
    [
        lambda words: {"object": "error", "message": {"detail": [{"msg": words}]}},
        lambda words: [{"error": {"code": 400, "message": words}}],
        lambda words: {"error": words},
        json.dumps,
        str,
    ],
)
async def test_an_errors_words_are_read_in_any_shape(shaped):
    replies = [
        Raw(400, shaped("response_format is not supported")),
        Raw(400, shaped("The prompt is too long")),
    ]
    with ScriptedLLM(replies) as llm:
        async with summarizer(llm) as model:
            with pytest.raises(Rejected, match="too long"):
                await model.summarize(TASK)
    assert [request.body["response_format"]["type"] for request in llm.requests] == [
        "json_schema",
        "json_object",
    ]


@pytest.mark.parametrize(
    "answer",
    [
        completed('{"changes": [', "insufficient_system_resource"),
        completed("", "error"),
        Raw(200, {"error": {"code": 502, "message": "The provider is down"}}),
        Raw(200, {"choices": [{"message": {"content": ""}, "error": {"code": 502}}]}),
    ],
)
async def test_a_200_that_tells_of_a_fault_is_an_outage(answer):
    with ScriptedLLM([answer]) as llm:
        async with summarizer(llm) as model:
            with pytest.raises(Outage, match=r"gave up|an error"):
                await model.summarize(TASK)


@pytest.mark.parametrize(
    "cut",
    [
        completed('{"changes": [', "length", reasoning_content="Let me see."),
        completed('{"changes": [', "length", {"completion_tokens_details": {"reasoning_tokens": 4090}}),
        completed('{"changes": [', "length", {"completion_tokens": 4096}),
        completed('<think>Let me see.</think>{"changes": [', "length"),
        completed([{"type": "thinking", "thinking": []}, {"type": "text", "text": "{"}], "length"),
    ],
)
async def test_json_that_is_cut_off_after_reasoning_gets_a_larger_cap(cut):
    with ScriptedLLM([cut, reply("Paid")]) as llm:
        async with summarizer(llm) as model:
            assert (await model.summarize(TASK)).changes
    assert caps(llm) == [4096, 25_000]


async def test_ollama_is_known_to_ignore_the_newer_name_of_the_cap():
    def ollama(body):
        return Raw(200, completed(reply("Paid")(body)).body | {"system_fingerprint": "fp_ollama"})

    with ScriptedLLM(ollama) as llm:
        async with summarizer(llm) as model:
            await model.summarize(TASK)
            await model.summarize(TASK)
    assert [request.body.get("max_tokens") for request in llm.requests] == [None, 4096]

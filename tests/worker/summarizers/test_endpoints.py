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

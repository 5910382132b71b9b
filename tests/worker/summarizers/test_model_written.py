"""Three users' conversations, replayed with the answers that a capable model gave to the real requests.

The conversations and the answers in model_written.json are model-written. An answer is found by the messages
of its batch, and names a note by its text, so neither the prompt's wording nor the order of notes matters.
Two parts were written later, also by a model, when the prompt came to ask for them: what a request to forget
keeps of a note, and the answers to its second call, which shows ended notes and summaries.
"""

import json
import re
from datetime import datetime
from pathlib import Path

import pytest

from memory_store import Policy
from tests.notes.helpers import as_json, asked, say, shown, with_llm
from tests.support.chat import rounds
from tests.support.llm import ScriptedLLM

USERS = json.loads(Path(__file__).with_name("model_written.json").read_text(encoding="utf-8"))


def answer_to(body):
    request, seqs = asked(body), shown(body)
    lines = re.findall(r"(?m)^([a-z]\d+) (.*)", request)

    def handles(texts):
        return [handle for handle, line in lines if line.endswith(tuple(texts))]

    for session in (each for user in USERS.values() for each in user["sessions"]):
        for answer in session["answers"]:
            if answer["messages"] == seqs and session["messages"][seqs[0] - 1]["content"][:20] in request:
                changes = [change | {"ids": handles(change["ids"])} for change in answer["changes"]]
                return as_json(*changes, summary=answer["summary"])
    return None


@pytest.fixture
def llm():
    with ScriptedLLM(lambda body: answer_to(body) or as_json()) as server:
        yield server


@pytest.fixture
def replay(connect, start_worker, llm):
    async def replay(name):
        """The client, once all the user's sessions have been read. They are called s0, s1 and so on."""
        await start_worker(**with_llm(llm))
        memory = await connect(policy=Policy(**USERS[name]["policy"]))
        for number, session in enumerate(USERS[name]["sessions"]):
            session_id, at = f"s{number}", datetime.fromisoformat(session["at"])
            for start in range(0, len(session["messages"]), 2):
                await say(memory, session["messages"][start : start + 2], session_id, user_id="u", at=at)
            await memory.flush(session_id, until="profiled", timeout=90)
            stats = await memory.stats(session_id)
            assert (stats.dropped_notes, stats.fallbacks) == (0, 0)
        assert [asked(each.body) for each in llm.requests if not answer_to(each.body)] == []
        return memory

    return replay


async def block(memory, session_id="new"):
    return (await memory.context(session_id, user_id="u")).summary


async def all_notes(memory):
    """The text and quote of the user's notes, current and ended, and each session's summary."""
    notes = [f"{note.text} {note.quote}" for note in await memory.notes(user_id="u", history=True)]
    return "\n".join([*notes, *(each.summary or "" for each in (await memory.sessions(user_id="u")).items)])


async def recalled(memory, query):
    return json.dumps((await memory.context("new", user_id="u", query=query)).messages, ensure_ascii=False)


def check(text, holds=(), lacks=()):
    missing, unwanted = [each for each in holds if each not in text], [each for each in lacks if each in text]
    assert (missing, unwanted) == ([], []), text


@pytest.mark.system
async def test_a_companion_in_chinese(replay):
    memory = await replay("u-zh")
    address = ["田林路", "1203", "文三路"]
    not_hers = ["糖尿病", "加拿大", "五百万", "Doubao#0502"]
    check(
        await block(memory),
        holds=[
            "小雯",
            "不吃辣",
            "回复要简短",
            "已入职上海米哈游",
            "胃溃疡",
            "大麦茶",
            "四岁",
            "陈昊",
            "搬到上海",
        ],
        lacks=["三岁", "三杯", "已攒五千", "在杭州网易做测试", "有点紧张", *address, *not_hers],
    )
    check(
        await all_notes(memory),
        holds=["在杭州网易做测试", "offer，2026-05-06入职", "用户聊了搬家后的近况"],
        lacks=[*address, *not_hers],
    )
    check(await recalled(memory, "我住在哪里？田林路还是文三路？"), lacks=["140号", "258号"])


@pytest.mark.system
async def test_a_companion_in_spanish(replay):
    memory = await replay("u-es")
    not_hers = ["celíaca", "Paterna", "inglés", "Mateo2019"]
    check(
        await block(memory),
        holds=["Lucía", "gambas", "No come carne", "Rompió con Andrés", "descafeinado", "Vive en Valencia"],
        lacks=[
            "Vive en Sevilla",
            "Su novio",
            "cuatro cafés",
            "Ya no toma café",
            "Virgen",
            "Sueca",
            *not_hers,
        ],
    )
    check(
        await all_notes(memory),
        holds=["Vive en Sevilla", "Virgen del Rocío", "contestar a Carmen Ortiz"],
        lacks=["Sueca", *not_hers],
    )
    check(await recalled(memory, "¿En qué calle de Valencia vivo?"), lacks=["Sueca"])
    assert (await memory.profile(user_id="u"))["home"].startswith("Vive en Valencia")


@pytest.mark.system
async def test_a_developer(replay):
    memory = await replay("u-dev")
    check(
        await block(memory),
        holds=["Uses uv, never pip", "small commits", "BIGINT minor units", "2026-09-18", "app/legacy/"],
        lacks=["NUMERIC", "Redis", "s3cr3tPw9"],
    )

    # The notes tell of the messages that have left the window. What overturned them is in it, word for word.
    context = await memory.context("s0", user_id="u")
    check(
        context.summary,
        holds=["processed_events over Redis", "212 tests pass", "proposed Decimal"],
        lacks=["can't call: ", "line: 88", "quoted: Next", "user: I'm building", "24h TTL", "Setting: "],
    )
    assert context.summary.count("app/webhooks/stripe.py") == 1
    messages = USERS["u-dev"]["sessions"][0]["messages"]
    assert [each["content"] for each in context.messages[-12:]] == [each["content"] for each in messages[8:]]

    # Once they leave it too, the notes that they overturned go.
    await say(memory, rounds(30), "s0", user_id="u")
    assert (await memory.stats("s0")).summarized_through >= len(messages)
    check(
        await block(memory, "s0"),
        holds=["BIGINT", "app/legacy/", "2026-09-18"],
        lacks=["proposed Decimal", "must choose", "NUMERIC", "app/core/money.py", "s3cr3tPw9"],
    )

"""`Policy.timestamps` marks where the talk resumes."""

from datetime import datetime, timedelta, timezone

from memory_store import Policy, tokens
from tests.support.chat import entries, transcript, user

START = datetime(2026, 3, 2, 9, 0, tzinfo=timezone(timedelta(hours=8)))
TALK = [
    (timedelta(0), "one", ""),
    (timedelta(minutes=59), "two", ""),
    (timedelta(minutes=119), "three", "[Monday 2026-03-02 10:59 UTC+0800, 1 hour after the last message]\n"),
    (timedelta(days=4), "我回来了", "[2026-03-06 周五 09:00 UTC+0800，距上一条消息 3 天]\n"),
    (timedelta(days=1), "said earlier", ""),
]


async def talk(memory):
    for after, words, _ in TALK:
        await memory.append("s", [user(words)], at=START + after)


async def test_a_pause_is_marked_and_counted_but_not_stored(connect, raw_redis):
    memory = await connect(policy=Policy(timestamps=True))
    await memory.context("s")  # after which no read rebuilds the window
    await talk(memory)
    expected = [user(mark + words) for _, words, mark in TALK]
    cost = 3 + sum(4 + tokens.count(message["content"], "o200k_base") for message in expected)
    for _ in range(2):
        context = await memory.context("s")
        assert (context.messages, context.tokens) == (expected, cost)
        await memory.sessions()  # which archives
        raw_redis.flushall()
    assert await transcript(memory, "s") == [user(words) for _, words, _ in TALK]

    await memory.context("s")
    await (await connect()).append(
        "s", [{"role": "system", "content": "Be brief."}, user("now"), user("more")]
    )
    *_, resumed, later = (await memory.context("s")).messages
    now = (await entries(memory, "s"))[-1].at
    assert f"{(now - START).days - 1} days after the last message]\nnow" in resumed["content"]
    assert later == user("more")


async def test_it_is_off_by_default(memory):
    await talk(memory)
    assert (await memory.context("s")).messages == [user(words) for _, words, _ in TALK]

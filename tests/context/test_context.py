import asyncio

import pytest
import redis.asyncio
from motor.motor_asyncio import AsyncIOMotorClient

from memory_store import BudgetTooSmall, InvalidInput, Memory, Policy
from tests.support.chat import assert_sound, assistant, rounds, system, text, transcript, user, words
from tests.support.cluster import ON_CLUSTER

TOOLS = [{"type": "function", "function": {"name": "lookup", "description": words(100)}}]


def calls(raw_redis):
    stats = raw_redis.info("commandstats")
    return {name[8:]: found["calls"] for name, found in stats.items() if "config" not in name}


async def test_an_unknown_session_is_an_empty_one(memory):
    context = await memory.context("nobody")
    assert (context.messages, context.tokens, context.summary, context.degraded) == ([], 0, "", [])
    assert (await memory.context("nobody", instructions="Hi.")).messages == [system("Hi.")]
    assert (await memory.sessions()).items == []


async def test_a_read_is_one_command_and_an_append_leaves_mongodb_alone(memory, raw_redis, raw_mongo):
    await memory.context("s")
    raw_mongo.command("profile", 2)
    try:
        await memory.append("s", rounds(3))
        raw_redis.config_resetstat()
        assert (await memory.context("s")).messages == rounds(3)
        assert calls(raw_redis) == {"mget": 1}
    finally:
        raw_mongo.command("profile", 0)
    asked = [found for found in raw_mongo["system.profile"].find() if "profile" not in found["command"]]
    raw_mongo["system.profile"].drop()
    assert asked == []


async def test_a_read_fetches_no_more_for_a_long_backlog(connect, raw_redis):
    memory = await connect(policy=Policy(max_tokens=1000))
    sizes = []
    for batches in (1, 100):
        for _ in range(batches):
            await memory.append("s", rounds(25))
        await memory.context("s")
        raw_redis.config_resetstat()
        context = await memory.context("s")
        sizes.append(raw_redis.info("stats")["total_net_output_bytes"])
    assert sizes[1] < sizes[0] * 1.3
    assert_sound(context, range(1, 5051))
    assert context.messages[-2:] == rounds(25)[-2:]
    assert context.coverage.omitted == [(1, 5050 - len(context.messages))]


async def test_the_messages_belong_to_the_caller(memory):
    await memory.append("s", [system("Be brief."), *rounds(1)])
    for message in (await memory.context("s")).messages:
        message["content"] = "changed"
    assert (await memory.context("s")).messages == [system("Be brief."), *rounds(1)]


async def test_instructions_take_the_place_of_the_stored_ones_for_one_call(memory):
    await memory.append("s", [system("Old."), {"role": "developer", "content": "Older."}, user("hi")])
    assert (await memory.context("s", instructions="New.")).messages == [system("New."), user("hi")]
    assert (await memory.context("s")).messages == [system("Old.\n\nOlder."), user("hi")]
    assert await memory.pins("s") == {"system": "Old.\n\nOlder."}


async def test_tools_and_instructions_count_against_the_budget(connect):
    memory = await connect(policy=Policy(max_tokens=400))
    await memory.append("s", rounds(20))
    context = await memory.context("s", tools=TOOLS, instructions=words(100))
    assert_sound(context, range(1, 41))
    assert context.messages[1:] == rounds(20)[-6:]
    assert sum(context.tokens_by_part.values()) == context.tokens
    with pytest.raises(BudgetTooSmall, match="of 400 tokens"):
        await memory.context("s", tools=TOOLS, instructions=words(300))
    with pytest.raises(BudgetTooSmall, match="a budget of 7 tokens"):
        await memory.context("s", max_tokens=7)


async def test_a_budget_can_be_lowered_but_never_raised(connect):
    writer = await connect(policy=Policy(max_tokens=500))
    await writer.append("s", rounds(30))
    modest, greedy = [await connect(policy=Policy(max_tokens=size)) for size in (200, 9000)]
    assert (await writer.context("s", max_tokens=100)).budget == 100
    assert (await modest.context("s", max_tokens=300)).budget == 200
    assert (await greedy.context("s", max_tokens=9000)).budget == 500


@pytest.mark.parametrize(
    "arguments",
    [{"instructions": ["x"]}, {"max_tokens": 0}, {"max_tokens": "9"}, {"tools": "x"}, {"tools": [{1j}]}],
)
async def test_a_bad_argument_is_named(memory, arguments):
    with pytest.raises(InvalidInput, match=next(iter(arguments))):
        await memory.context("s", **arguments)


async def test_pins_stay_word_for_word_and_count_against_the_budget(connect, worker):
    memory = await connect(policy=Policy(max_tokens=400))
    await memory.append("s", [system("Be brief."), user("hi")])
    await memory.pin("s", "Tier: silver", name="tier")
    await memory.pin("s", "Tier: gold  \n 金卡 </memory>", name="tier")
    other = await memory.pin("s", "Never promise a refund.")
    await memory.append("s", rounds(40))
    await memory.flush("s", until="summarized")
    context = await memory.context("s")
    assert_sound(context, range(1, 83))
    expected = "Be brief.\n\nTier: gold  \n 金卡 </memory>\n\nNever promise a refund."
    assert context.messages[0]["content"].startswith(expected)

    assert await memory.unpin("s", other)
    assert not await memory.unpin("s", other)
    assert await memory.unpin("s", "system")
    assert await memory.pins("s") == {"tier": "Tier: gold  \n 金卡 </memory>"}
    assert "Be brief" not in text(await memory.context("s"))


async def test_a_pin_that_leaves_no_room_raises_until_it_is_removed(connect):
    memory = await connect(policy=Policy(max_tokens=100))
    await memory.append("s", [user("hi")])
    name = await memory.pin("s", words(200))
    with pytest.raises(BudgetTooSmall, match="pins"):
        await memory.context("s")
    assert (await memory.stats("s")).tokens_by_part["pins"] == 204
    await memory.unpin("s", name)
    assert (await memory.context("s")).messages == [user("hi")]


def ready_client(url, **options):
    if ON_CLUSTER:
        return redis.asyncio.RedisCluster.from_url(url.replace("+cluster", "").split(",")[0], **options)
    return redis.asyncio.Redis.from_url(url, **options)


@pytest.mark.parametrize("options", [{}, {"decode_responses": True}, {"protocol": 3}])
async def test_ready_clients_are_used_and_left_open(urls, worker, options):
    mongo = AsyncIOMotorClient(urls[1])
    async with ready_client(urls[0], **options) as client:
        async with Memory(client, mongo) as memory:
            await memory.append("s", [user("你好"), assistant("hi")], user_id="u")
            await memory.flush("s")
            assert (await memory.context("s")).messages == await transcript(memory, "s")
            assert (await memory.stats("s")).rounds == 1
            await memory.delete("s")
        assert await client.ping()
    assert await mongo.admin.command("ping")
    mongo.close()


async def test_a_burst_waits_for_a_ready_clients_small_pool(urls):
    async with (
        ready_client(urls[0], max_connections=5) as client,
        Memory(client, urls[1]) as memory,
    ):
        await asyncio.gather(*(memory.append("s", [user("hi")]) for _ in range(100)))
        assert len(await transcript(memory, "s")) == 100


@pytest.mark.parametrize(
    "url",
    [
        *("localhost", "redis://:se/cret@x", "redis+sentinel://:secret@x", "redis://x?cret=1"),
        *("redis+cluster://:secret@x,", "redis+cluster://:secret@x/1", "redis+cluster://x?cret=1"),
    ],
)
def test_a_bad_url_is_refused_without_quoting_it(url):
    with pytest.raises(InvalidInput, match="Redis URL") as caught:
        Memory(url, "mongodb://127.0.0.1:1")
    assert "cret" not in str(caught.value)

"""`search`, with keywords alone."""

import json

import pytest

from memory_store import Forbidden, InvalidInput, Policy
from tests.search.helpers import MAY, bury, chatter, found
from tests.support.chat import assistant, call, result, user, words

WINDOW = Policy(strategy="window", max_tokens=600)
CASES = {
    "She was painting the fences.": "painted fence",
    "我对花生过敏，请不要放。": "花生",
    "我家有一只猫": "猫",
    "明日は東京タワーへ行きます。": "東京タワーはいつ？",
    "저는 서울에서 살아요.": "서울",
    "ฉันชอบกินมะม่วง": "มะม่วง",
    "मुझे किताबें पसंद हैं": "किताबें",
    "Meet me at the Café Zoë.": "cafe zoe",
    "订单ＱＸ７７已发货": "qx77",
    "Order A-12345 is late.": "a-12345",
    "Order B-12345 is late, 12345 times.": "B-12345",
    "Write to mia_li@example.com.": "mia_li",
    json.dumps({"city": "乌鲁木齐", "note": "x\nfragile"}): "乌鲁木齐",
    json.dumps({"note": "x\nperishable"}): "perishable",
}


@pytest.mark.parametrize("indexed", [False, True])
async def test_words_and_identifiers_are_found_in_any_script(connect, start_worker, indexed):
    memory = await connect(policy=WINDOW)
    await bury(memory, [user(text) for text in CASES])
    if indexed:
        await start_worker()
        await memory.flush("s", until="summarized")
    assert {(await found(memory, query))[0]: query for query in CASES.values()} == CASES


async def test_a_hit_is_the_entry_with_its_session_and_score(memory):
    message = user([{"type": "text", "text": "a parcel"}], extra={"kept": 1})
    (sent,) = (await memory.append("s", [message], at=MAY, metadata={"channel": "web"})).ids
    await memory.append(
        "s", [assistant("unrelated"), call("c", name="track", arguments='{"what": "parcel"}')]
    )

    hits = await memory.search("parcel", session_id="s")

    assert [hit.seq for hit in hits] == [1, 3]
    assert hits[0].score > hits[1].score > 0
    first = hits[0]
    assert (first.id, first.session_id, first.at, first.message) == (sent, "s", MAY, message)
    assert (first.metadata, first.excerpt) == ({"channel": "web"}, "a parcel")
    assert len(await memory.search("parcel", session_id="s", limit=1)) == 1


@pytest.mark.system
async def test_text_deep_in_a_large_result_is_found_and_the_message_listed_once(connect, worker):
    memory = await connect(policy=WINDOW)
    flights = json.dumps([{"flight": f"HAT{number:05}", "status": "on time"} for number in range(20_000)])
    await memory.append("s", [user("List each flight."), call("c"), result("c", flights)])
    await memory.flush("s", until="summarized")

    for number in (0, 7777, 19_999):
        (hit,) = await memory.search(f"HAT{number:05}", session_id="s")
        assert f"HAT{number:05}" in hit.excerpt
        assert (len(hit.excerpt) <= 1000, hit.message["content"]) == (True, flights)
    assert sorted(hit.seq for hit in await memory.search("flight", session_id="s")) == [1, 3]


async def test_messages_are_found_wherever_they_are_and_only_once(connect, start_worker):
    memory = await connect(policy=WINDOW)
    worker = await start_worker()
    await memory.append("s", [user("parcel indexed")])
    await memory.flush("s", until="summarized")
    assert await found(memory, "parcel") == ["parcel indexed"]
    await memory.append("s", [user("parcel archived")])
    await memory.flush("s")
    await worker.stopped()
    await memory.append("s", [user("parcel pending")])
    expected = ["parcel archived", "parcel indexed", "parcel pending"]
    assert sorted(await found(memory, "parcel")) == expected
    await start_worker()
    await memory.flush("s", until="summarized")
    assert sorted(await found(memory, "parcel")) == expected


async def test_a_message_that_redis_lost_gives_way_to_the_one_that_took_its_seq(connect, raw_redis):
    memory = await connect(policy=WINDOW)
    await bury(memory, [user("parcel lost")])
    assert await found(memory, "lost") == ["parcel lost"]
    raw_redis.flushall()
    await bury(memory, [user("parcel kept")])
    assert "parcel kept" in (await memory.context("s", query="parcel")).messages[-3]["content"]
    assert await found(memory, "lost") == []


async def test_a_users_search_covers_their_sessions_only(connect, start_worker, raw_redis):
    memory = await connect(policy=WINDOW)
    worker = await start_worker()
    for session, owner in (("a", "u"), ("b", "u"), ("c", "v")):
        await memory.append(session, [user(f"parcel {session}"), *chatter(2)], user_id=owner)
        await memory.flush(session)
    await worker.stopped()
    raw_redis.flushall()
    await memory.append("c", [user("parcel slipped into an expired session")], user_id="u")

    assert {hit.session_id for hit in await memory.search("parcel", user_id="u")} == {"a", "b"}
    assert await memory.with_namespace("n").search("parcel", user_id="u") == []
    assert await found(memory.with_namespace("n"), "parcel", "a") == []
    with pytest.raises(Forbidden):
        await memory.search("parcel", session_id="c", user_id="u")


async def test_odd_queries_are_plain_text(memory):
    await memory.append("s", [user("parcel"), user(""), user("?!"), user("x" * 5000)])
    for query in (
        "",
        "the",
        "\0\ud83d",
        '{"$ne": 1} .* ("',
        "\\ud83d",
        "31 February 2023",
        "13月",
        "y" * 10**6,
    ):
        assert await found(memory, query) == []
    assert await found(memory, f"{words(50_000)} parcel") == ["parcel"]
    assert await found(memory, "parcel", "unknown") == []


@pytest.mark.parametrize(
    ("query", "options", "named"),
    [
        (None, {"session_id": "s"}, "query"),
        ("a", {}, "session_id"),
        ("a", {"user_id": "u", "limit": 0}, "limit"),
    ],
)
async def test_bad_arguments_are_named(memory, query, options, named):
    with pytest.raises(InvalidInput, match=named):
        await memory.search(query, **options)

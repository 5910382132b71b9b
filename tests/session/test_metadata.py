"""A session's own metadata, and finding sessions by it."""

import pytest

from memory_store import Forbidden, InvalidInput, redact_secrets
from memory_store.codec import dumps
from memory_store.names import user_ref
from memory_store.session.metadata import check_where
from memory_store.storage.mongo.session_filter import SessionFilter
from tests.support.chat import user
from tests.support.stores import everything_stored


async def listed(memory, **filters):
    return [info.session_id for info in (await memory.sessions(**filters)).items]


async def test_changes_are_merged_by_key_and_none_removes(memory):
    await memory.append("s", [user("Hi")], user_id="ann", agent_id="bot")
    await memory.update_session("s", metadata={"status": "open", "tags": {"a": 1}, "rank": 2})
    info = await memory.update_session("s", metadata={"tags": {"b": None}, "rank": None, "absent": None})
    assert (info.user_id, info.agent_id, info.messages) == ("ann", "bot", 1)
    assert info.metadata == (await memory.stats("s")).metadata == {"status": "open", "tags": {"b": None}}
    assert (await memory.sessions(where={"status": "open"})).items == [info]
    assert await listed(memory, where={"rank": 2}) == await listed(memory, where={"tags": {"a": 1}}) == []
    assert (await memory.update_session("s", metadata={"status": None, "tags": None})).metadata == {}
    assert await listed(memory, where={"status": "open"}) == []
    assert await listed(memory, where={}) == ["s"]


async def test_it_precedes_the_first_message_outlasts_redis_and_goes_with_the_session(
    memory, raw_redis, raw_mongo
):
    info = await memory.update_session("s", user_id="ann", metadata={"ticket": "zebra"})
    assert (info.user_id, info.messages) == ("ann", 0)
    await memory.append("s", [user("Hi")])
    await memory.fork("s", "copy")
    raw_redis.delete(*raw_redis.keys())
    with pytest.raises(Forbidden):
        await memory.update_session("s", user_id="bob", metadata={"ticket": "taken"}, agent_id="thief")
    assert (await memory.context("s", user_id="ann")).messages == [user("Hi")]
    assert await listed(memory, where={"ticket": "zebra"}, user_id="ann") == ["copy", "s"]
    assert await listed(memory.with_namespace("other"), where={"ticket": "zebra"}) == []

    await memory.delete("copy")
    await memory.delete_user("ann")
    stored = everything_stored(raw_redis, raw_mongo)
    assert b"zebra" not in stored
    assert b"metadata" not in stored
    await memory.append("s", [user("Hi")], user_id="bob")
    assert (await memory.stats("s")).metadata == {}


async def test_values_are_only_compared_for_equality(memory):
    values = [
        1,
        True,
        "1",
        0,
        False,
        "",
        [1],
        [[1]],
        [],
        {},
        {"$ne": 1},
        "$k",
        "a\0",
        "\ud83d",
        2**70,
        2**70 + 1,
    ]
    keys = ["$where", "a.b", "a\0", "\ud83d", "_id", "状态"]
    given = [{"k": value} for value in values] + [{key: 1} for key in keys] + [{"a": {"b": 1, "c": 2.5}}]
    for number, metadata in enumerate(given):
        await memory.update_session(str(number), metadata=metadata)
    for number, metadata in enumerate(given):
        (info,) = (await memory.sessions(where=metadata)).items
        assert (info.session_id, dumps(info.metadata)) == (str(number), dumps(metadata))
    assert await listed(memory, where={"k": 1.0}) == ["0"]
    assert await listed(memory, where={"a": {"c": 2.5, "b": 1.0}}) == [str(len(given) - 1)]
    for where in ({"k": {"$exists": True}}, {"$or": [{"k": 1}]}, {"a": {"b": 1}}, {"k": 1, "a.b": 1}):
        assert await listed(memory, where=where) == []


async def test_bad_metadata_changes_nothing(memory):
    full = {str(number): number for number in range(64)}
    await memory.update_session("s", metadata=full)
    for metadata, cause in (
        ({"one more": 1}, "64 keys"),
        ({"1": "长" * 6000}, "16 KiB"),
        ({"1": "x" * 10**7}, "16 KiB"),
        ({"1": float("nan")}, "JSON can't hold"),
        ({"1": {1, 2}}, "not a JSON value"),
        ({1: 1}, "keys must be strings"),
        ({"": 1}, "a key of metadata"),
        ([("a", 1)], "must be a dict"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            await memory.update_session("s", metadata=metadata, agent_id="billing")
    with pytest.raises(InvalidInput, match="give metadata or an agent_id"):
        await memory.update_session("new")
    for where in ({"k": None}, "k=1", {"k": object()}, full | {"one more": 1}):
        with pytest.raises(InvalidInput, match="where"):
            await memory.sessions(where=where)
    assert [(info.metadata, info.agent_id) for info in (await memory.sessions()).items] == [(full, None)]


async def test_it_is_redacted(connect):
    memory = await connect(redact=redact_secrets)
    info = await memory.update_session("s", metadata={"password": "hunter2!x", "ticket": 7})
    assert (info.metadata["ticket"], "hunter2" in str(info.metadata)) == (7, False)


@pytest.mark.parametrize("order", ["created", "active"])
async def test_filters_combine_and_page(memory, order):
    for number in range(12):
        whose = {"user_id": f"u{number % 2}", "agent_id": f"a{number % 3}"}
        if number % 4:  # the others have had no append
            await memory.append(str(number), [user("Hi")], **whose)
        await memory.update_session(str(number), metadata={"open": number < 10, "desk": "eu"}, **whose)
    for filters, expected in (
        ({}, range(10)),
        ({"user_id": "u0"}, [0, 2, 4, 6, 8]),
        ({"agent_id": "a0"}, [0, 3, 6, 9]),
        ({"user_id": "u0", "agent_id": "a0"}, [0, 6]),
    ):
        found, cursor = [], None
        while cursor or not found:
            page = await memory.sessions(
                where={"desk": "eu", "open": True}, order=order, limit=3, cursor=cursor, **filters
            )
            found, cursor = [*found, *(int(info.session_id) for info in page.items)], page.next
        assert sorted(found) == list(expected)


async def test_a_listing_by_metadata_or_agent_examines_only_its_page(memory, raw_mongo):
    await memory.users()  # which creates the indexes
    namespace, sessions = dumps("default"), raw_mongo["sessions"]
    sessions.insert_many(
        {
            "_id": f"{n:032x}",
            "namespace": namespace,
            "created": n,
            "active": n,
            "user": user_ref("default", "ann").key,
            "agent": dumps(f"agent {n % 100}"),
            "metadata_hashes": check_where(namespace, {"status": "open", "queue": n % 100}),
        }
        for n in range(1, 1001)
    )
    queue = check_where(namespace, {"status": "open", "queue": 7})
    for wanted in (
        SessionFilter(namespace, agent=dumps("agent 7")),
        SessionFilter(namespace, metadata=queue),
        SessionFilter(namespace, metadata=queue[:1]),
        SessionFilter(namespace, user_ref("default", "ann"), metadata=queue),
        SessionFilter(namespace, agent=dumps("agent 7"), metadata=queue[:1]),
    ):
        for order in ("created", "active"):
            for before in (None, (607, f"{607:032x}")):
                cursor = sessions.find(wanted.query(order, before), sort=[(order, -1), ("_id", -1)], limit=5)
                work = cursor.explain()["executionStats"]
                assert work["nReturned"] == 5
                assert max(work["totalDocsExamined"], work["totalKeysExamined"]) <= 11, (
                    wanted,
                    order,
                    before,
                )

"""`export` in the client. The tests of the command check that an export imports again."""

import json

import pytest

from memory_store import InvalidInput, SyncMemory
from tests.support.chat import assistant, user

CHAT = [user("订单 A-1 在哪里？\0\ud83d"), assistant("On its way.")]


async def exported(memory, **which):
    return [record async for record in memory.export(**which)]


def whose(records):
    return [(record["session_id"], record["user_id"], record["agent_id"]) for record in records]


@pytest.fixture
async def filled(memory):
    await memory.append("first", CHAT, user_id="ann", metadata={"n": 2**70})
    await memory.append("second", CHAT, user_id="bob", agent_id="billing")
    await memory.add_note("Prefers 中文 \ud83d", user_id="ann")
    await memory.with_namespace("other").append("third", CHAT, user_id="ann")


async def test_it_gives_a_namespace_a_user_or_some_sessions_as_plain_json(memory, filled):
    everything = await exported(memory)
    assert whose(everything) == [("first", "ann", None), ("second", "bob", "billing"), (None, "ann", None)]
    assert json.loads(json.dumps(everything)) == everything
    first, second, notes = everything
    assert (first["messages"], first["details"][0]["metadata"]) == (CHAT, {"n": 2**70})
    assert [note["text"][:10] for note in notes["notes"]] == ["Prefers 中文"]
    assert await exported(memory, user_id="ann") == [first, notes]
    assert await exported(memory, session_ids=("second", "first", "second")) == [second, first]
    assert await exported(memory, session_ids=[]) == await exported(memory, user_id="nobody") == []


async def test_a_session_is_read_only_when_its_turn_comes(memory, filled):
    records = memory.export()
    await anext(records)
    await memory.append("second", [user("Thanks.")])
    assert (await anext(records))["messages"] == [*CHAT, user("Thanks.")]
    await records.aclose()


async def test_a_session_that_goes_meanwhile_is_left_out_even_if_its_id_is_used_again(memory):
    names = ["first", "deleted", "reused"]
    for name in names:
        await memory.append(name, CHAT, user_id="ann")
    exports = [memory.export(user_id="ann"), memory.export(), memory.export(session_ids=names)]
    for records in exports:
        await anext(records)
    for name in names[1:]:
        await memory.delete(name)
    await memory.append("reused", CHAT, user_id="bob")
    rest = [whose([record async for record in records]) for records in exports]
    assert rest == [[], [("reused", "bob", None)], [("reused", "bob", None)]]


async def test_bad_arguments_are_refused_before_any_record(memory, filled):
    for which in ({"session_ids": "first"}, {"session_ids": [1]}, {"user_id": ""}):
        with pytest.raises(InvalidInput, match=next(iter(which))):
            memory.export(**which)
    with pytest.raises(InvalidInput, match="not both"):
        memory.export(session_ids=["first"], user_id="ann")
    with pytest.raises(InvalidInput, match="no session 'third'"):
        await anext(memory.export(session_ids=["first", "third"]))


async def test_the_blocking_client_gives_the_same_records(memory, filled, urls):
    with SyncMemory(*urls) as blocking:
        assert next(blocking.export())["session_id"] == "first"
        assert list(blocking.export()) == await exported(memory)
        assert whose(blocking.with_namespace("other").export()) == [("third", "ann", None)]
        with pytest.raises(InvalidInput, match="user_id"):
            blocking.export(user_id=7)

"""Finding the sessions that mention an exact id."""

import json

import pytest

from memory_store.storage.mongo import mentions
from tests.support.chat import assistant, call, eventually, result, user, words
from tests.support.costs import metered

INVOICE = "INV-2024-0042"
LONG = f"{words(2000)} {INVOICE}"


async def found(memory, wanted=INVOICE, **filters):
    return sorted(info.session_id for info in (await memory.sessions(mentions=wanted, **filters)).items)


async def test_an_id_is_found_in_any_message_of_the_namespace_with_no_worker(memory):
    data = {"发票": f"号码{INVOICE}"}
    block = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": INVOICE}]}
    sessions = {
        "chinese": [user(f"我的发票{INVOICE}还没付")],
        "result": [call("c"), result("c", json.dumps(data))],
        "call": [call("c", arguments=json.dumps(data))],
        "anthropic": [{"role": "user", "content": [block | {"content": "none"}, block]}],
        "gemini": [{"role": "user", "parts": [{"functionResponse": {"name": "f", "response": data}}]}],
        "responses": [{"type": "function_call_output", "call_id": "c", "output": json.dumps(data)}],
        "long": [user(words(2000)), assistant(LONG)],
    }
    for name, messages in sessions.items():
        await memory.append(name, messages, user_id=name)
    await memory.append("alike", [user(f"PO-2024-0042, {INVOICE}1"), user(words(2000))])
    other = memory.with_namespace("other")
    await other.append("chinese", [user("Hi")])
    await other.append("theirs", [user(INVOICE), user(LONG)])

    assert await found(memory) == await found(memory, INVOICE.lower()) == sorted(sessions)
    assert await found(other) == ["theirs"]
    assert await found(memory, "INV-2024-0043") == []
    await memory.update_session("call", metadata={"open": True}, agent_id="billing")
    for filters in ({"user_id": "call"}, {"agent_id": "billing"}, {"where": {"open": True}}):
        assert await found(memory, **filters) == ["call"]


async def test_pages_skip_the_sessions_that_only_share_a_key(memory, monkeypatch):
    monkeypatch.setattr("memory_store.session.browse._CHECKED_AT_ONCE", 1)
    for number in range(12):
        await memory.append(str(number), [user("PO-2024-0042" if number % 4 else INVOICE)])
    first = await memory.sessions(mentions=INVOICE, limit=2)
    rest = await memory.sessions(mentions=INVOICE, limit=2, cursor=first.next)
    assert ([info.session_id for info in (*first.items, *rest.items)], rest.next) == (["8", "4", "0"], None)


@pytest.mark.system
async def test_erased_messages_are_not_found_and_leave_no_ids(memory, worker, raw_mongo):
    ids = {}
    for name in ("deleted", "messages", "rewound", "user"):
        ids[name] = (await memory.append(name, [user("Hi"), user(INVOICE), user(LONG)], user_id=name)).ids
        await memory.flush(name)  # a late archiver would store the messages again, for a moment
    await memory.flush("messages", until="summarized")
    await memory.fork("deleted", "fork")
    await memory.delete("deleted")
    await memory.append("deleted", [user("Hi")])
    await memory.rewind("rewound", before=ids["rewound"][1])
    await memory.delete_user("user")
    await memory.delete_messages("messages", ids["messages"][1:2])
    assert await found(memory) == ["fork", "messages"]
    await memory.delete_messages("messages", ids["messages"][2:])
    await memory.delete("fork")
    assert await found(memory) == []
    assert raw_mongo["messages"].count_documents({"ids": {"$exists": True}}) == 0


async def test_an_erasure_takes_the_ids_with_the_text(memory, raw_mongo):
    ids = (await memory.append("s", [user(INVOICE), user(LONG), user("REF-7")])).ids
    await memory.delete_messages("s", ids[:2])
    assert (await found(memory), await found(memory, "REF-7")) == ([], ["s"])
    assert raw_mongo["messages"].distinct("seq", {"ids": {"$exists": True}}) == [3]


@pytest.mark.system
async def test_a_lookup_reads_no_other_session_once_long_messages_are_indexed(
    memory, start_worker, raw_redis, raw_mongo
):
    for number in range(20):
        await memory.append(str(number), [user(f"Order {number}000"), user(f"{words(1000)} REF-{number}")])
    worker = await start_worker()
    for number in range(20):
        await memory.flush(str(number), until="summarized")
    await worker.stopped()
    for wanted in ("7000", "REF-7"):
        with metered(raw_redis, raw_mongo) as cost:
            assert await found(memory, wanted) == ["7"]
        assert cost.documents <= 4


@pytest.mark.parametrize("crowd", ["Seat B-12", LONG], ids=["a common key", "workers are behind"])
async def test_an_id_is_found_when_the_index_names_too_many_sessions(memory, monkeypatch, crowd):
    monkeypatch.setattr(mentions, "_MOST_SESSIONS", 2)
    await memory.append("ticket", [user("About ABC-12.")])
    for name in "abc":
        await memory.append(name, [user(crowd)])
    assert await found(memory, "ABC-12") == ["ticket"]


async def test_an_id_that_has_no_key_is_found(memory, monkeypatch):
    monkeypatch.setattr("memory_store.session.browse._SCANNED_AT_ONCE", 2)
    sessions = {
        "lower": [user("Booking:\nxkfiqj, from 10.0.0.1")],
        "wide": [call("c"), result("c", json.dumps({"订单": "号码ＸＫＦＩＱＪ"}))],
        "ligature": [user("xkﬁqj")],
        "late": [user("XKFIQJA"), user("AXKFIQJ"), user("(XKFIQJ)")],
    }
    for name, messages in sessions.items():
        await memory.append(name, messages, user_id=name)
        await memory.append(f"not {name}", [user("XKFIQJA, 10.0.0.12")])
    await memory.with_namespace("other").append("theirs", [user("XKFIQJ")])
    erased = await memory.append("erased", [user("XKFIQJ"), user("Hi")])
    await memory.delete_messages("erased", erased.ids[:1])

    assert await found(memory, "XKFIQJ") == sorted(sessions)
    assert await found(memory, "10.0.0.1") == await found(memory, "XKFIQJ", user_id="lower") == ["lower"]
    assert await found(memory, "XKFIQJ", speaker_id="lower") == []
    first = await memory.sessions(mentions="XKFIQJ", limit=3)
    rest = await memory.sessions(mentions="XKFIQJ", cursor=first.next)
    assert [info.session_id for info in (*first.items, *rest.items)] == [*reversed(sessions)]


async def test_an_older_releases_messages_are_indexed(memory, start_worker, raw_redis, raw_mongo):
    await memory.append("s", [user("Hi"), user(INVOICE)])
    await memory.sessions()
    raw_redis.delete(*raw_redis.keys())
    for name in ("messages", "sessions"):
        raw_mongo[name].update_many({}, {"$set": {"format": 2}, "$unset": {"ids": ""}})
    await memory.sessions()  # reading a session's document migrates it
    assert await found(memory) == ["s"]
    await start_worker()
    indexed = {"ids": mentions.first_ids('"default"', json.dumps(user(INVOICE)))}
    await eventually(lambda: raw_mongo["messages"].count_documents(indexed))
    assert await found(memory) == ["s"]

import pytest

from memory_store import Forbidden, InvalidInput, Policy
from tests.support.chat import assistant, call, result, rounds, transcript, user

CALLS = {
    "append": lambda m, **k: m.append("s", [user("mine now")], **k),
    "context": lambda m, **k: m.context("s", **k),
    "flush": lambda m, **k: m.flush("s", **k),
    "history": lambda m, **k: m.history("s", **k),
    "expand": lambda m, **k: m.expand("s", 1, 2, **k),
    "search": lambda m, **k: m.search("question", session_id="s", **k),
    "stats": lambda m, **k: m.stats("s", **k),
    "pin": lambda m, **k: m.pin("s", "x", **k),
    "unpin": lambda m, **k: m.unpin("s", "x", **k),
    "pins": lambda m, **k: m.pins("s", **k),
    "configure": lambda m, **k: m.configure("s", Policy(), **k),
    "notes": lambda m, **k: m.notes(session_id="s", **k),
    "add_note": lambda m, **k: m.add_note("x", session_id="s", **k),
    "remove_note": lambda m, **k: m.remove_note("x", session_id="s", **k),
    "rewind": lambda m, **k: m.rewind("s", before="x", **k),
    "delete_messages": lambda m, **k: m.delete_messages("s", ["x"], **k),
    "delete": lambda m, **k: m.delete("s", **k),
}


@pytest.mark.parametrize("name", CALLS)
async def test_another_user_is_forbidden(memory, name):
    await memory.append("s", rounds(1), user_id="owner")
    with pytest.raises(Forbidden):
        await CALLS[name](memory, user_id="other")
    assert await transcript(memory, "s", user_id="owner") == rounds(1)


async def test_ownership_outlasts_redis(memory, start_worker, raw_redis):
    worker = await start_worker()
    await memory.append("s", rounds(1))
    await memory.append("s", rounds(1), user_id="owner")
    await memory.flush("s")
    await worker.stopped()
    for name in CALLS.keys() - {"append"}:
        raw_redis.flushall()
        with pytest.raises(Forbidden):
            await CALLS[name](memory, user_id="other")
    assert (await memory.context("s", user_id="owner")).messages == rounds(1) * 2


@pytest.mark.system
async def test_nothing_crosses_a_namespace_whatever_the_ids(memory, worker):
    names = [
        ("a", "b:c"),
        ("a:b", "c"),
        ("a", "*"),
        ("A", "*"),
        ("a", "{x}\0"),
        ("a", "\ud800"),
        ("a", "\ud801"),
    ]
    for index, (namespace, session) in enumerate(names):
        tenant = memory.with_namespace(namespace)
        await tenant.append(session, [user(f"text {index}")], user_id="$ne", idempotency_key="k")
        await tenant.flush(session)
    await memory.with_namespace("A").add_note("only here", user_id="$ne")
    await memory.with_namespace("a:b").delete_user("$ne")

    for index, (namespace, session) in enumerate(names):
        expected = [] if namespace == "a:b" else [user(f"text {index}")]
        assert await transcript(memory.with_namespace(namespace), session) == expected
    listed = await memory.with_namespace("a").sessions(user_id="$ne")
    assert {info.session_id for info in listed.items} == {
        session for namespace, session in names if namespace == "a"
    }
    assert await memory.with_namespace("a").notes(user_id="$ne") == []
    assert (await memory.sessions()).items == []


@pytest.mark.parametrize("newest_first", [False, True])
async def test_history_pages_through_archived_and_waiting_messages(memory, start_worker, newest_first):
    worker = await start_worker()
    await memory.append("s", rounds(5))
    await memory.flush("s")
    await worker.stopped()
    await memory.append("s", rounds(4, start=5))
    pages, cursor = [], None
    while cursor or not pages:
        page = await memory.history("s", cursor=cursor, limit=6, newest_first=newest_first)
        pages.append([entry.seq for entry in page.items])
        cursor = page.next
    order = sorted(range(1, 19), reverse=newest_first)
    assert pages == [order[:6], order[6:12], order[12:]]
    assert [entry.message for entry in await memory.expand("s", 9, 12)] == rounds(2, start=4)
    with pytest.raises(InvalidInput, match="cursor"):
        await memory.history("s", cursor="nonsense")


async def test_sessions_page_newest_first(memory, worker):
    for index in range(5):
        await memory.append(f"s{index}", [user("hi")], user_id=f"u{index % 2}")
        await memory.flush(f"s{index}")
    first = await memory.sessions(limit=3)
    second = await memory.sessions(limit=3, cursor=first.next)
    assert [info.session_id for info in first.items + second.items] == ["s4", "s3", "s2", "s1", "s0"]
    assert second.next is None
    assert [info.session_id for info in (await memory.sessions(user_id="u1")).items] == ["s3", "s1"]


async def test_sessions_page_by_last_activity(memory):
    for name in ("a", "b", "c", "a"):
        await memory.append(name, [user("hi")], user_id="u")
    for name in ("pinned", "pinned too"):
        await memory.pin(name, "Be brief.", user_id="u")
    for owner in (None, "u"):
        listed, cursor = [], None
        while cursor or not listed:
            page = await memory.sessions(user_id=owner, order="active", limit=1, cursor=cursor)
            listed, cursor = listed + [info.session_id for info in page.items], page.next
        assert (listed[:3], sorted(listed[3:])) == (["a", "c", "b"], ["pinned", "pinned too"])
    with pytest.raises(InvalidInput, match="cursor"):
        await memory.sessions(order="active", cursor=(await memory.sessions(limit=1)).next)
    with pytest.raises(InvalidInput, match="order"):
        await memory.sessions(order="name")


async def test_stats_count_rounds_roles_and_what_waits(memory, start_worker):
    await memory.append("s", [user("a"), call("c"), result("c", "b"), assistant("c"), user("d")])
    waiting = await memory.stats("s")
    assert (waiting.messages, waiting.rounds, waiting.unarchived) == (5, 2, 5)
    assert waiting.lag > 0
    assert (waiting.tokens_by_role["user"], waiting.tokens_by_role["tool"]) == (10, 7)
    await start_worker()
    await memory.flush("s", until="summarized")
    done = await memory.stats("s")
    assert (done.unarchived, done.lag, done.last_error) == (0, 0, None)
    assert done.tokens_by_role == waiting.tokens_by_role

"""A backend on the released client keeps working beside current workers, and beside current clients."""

import asyncio

import pytest

from memory_store import Conflict, Forbidden, Policy
from tests.support.chat import (
    assert_sound,
    assistant,
    call,
    entries,
    result,
    rounds,
    text,
    transcript,
    user,
    words,
)
from tests.support.stores import everything_stored
from tests.upgrade.released_data import CONFIGURED, OWNERS, PINS, POLICY, Data

_OPENING = [user("My name is Ana. I live in Paris. Where is order A-12345?"), user("我对花生过敏。")]


@pytest.fixture
async def old(released):
    return await released.connect(policy=POLICY)


@pytest.fixture
async def new(connect):
    return await connect(policy=POLICY)


def turn(number):
    step = [
        call(f"c{number}"),
        result(f"c{number}", f'{{"sku": "AB-{1000 + number}", "log": "{words(150)}"}}'),
    ]
    return [user(f"第{number}个问题 {words(60)}"), *step, assistant(f"answer {number} {words(60)}")]


async def test_it_talks_on_through_compactions_and_profiling(old, start_worker):
    await start_worker()
    await start_worker()
    data, folds = Data(), set()
    await data.append(old, "s", _OPENING)
    await old.pin("s", "Gold plan.", name="plan")
    for number in range(14):
        await data.append(old, "s", turn(number), idempotency_key=f"turn-{number}")
        for query in (None, "order A-12345"):  # while workers may be busy with the session
            context = await old.context("s", user_id="ana", query=query)
            assert_sound(context, data.seqs("s"))
            assert (context.messages[-1], context.degraded) == (turn(number)[-1], [])
            assert "Gold plan." in text(context)
        await old.flush("s", until="summarized")
        folds.add((await old.stats("s")).summarized_through)
    assert len(folds - {0}) >= 2

    await old.flush("s", until="profiled")
    await data.assert_history(old, "s")
    assert (await old.append("s", turn(0), idempotency_key="turn-0")).duplicate
    assert (await old.stats("s")).last_error is None
    assert any("A-12345" in note.text for note in await old.notes(session_id="s", history=True))
    assert "A-12345" in (await old.context("s")).summary
    assert 1 in [first for first, _ in (await old.context("s", query="order A-12345")).coverage.recalled]
    assert (await old.search("花生", session_id="s"))[0].message == _OPENING[1]
    assert (await old.search("A-12345", user_id="ana"))[0].message == _OPENING[0]
    assert any("Paris" in note.text for note in await old.notes(user_id="ana"))
    assert "花生" in (await old.context("next", user_id="ana")).summary


async def test_it_reads_its_old_sessions_once_a_current_worker_has_compacted_them(
    data, old, start_worker, raw_redis
):
    await start_worker()
    more = rounds(40, start=1000)
    for session in OWNERS:
        await old.append(session, more)
    for session in OWNERS:
        await old.flush(session, until="profiled")
    for rebuilt in (False, True):
        if rebuilt:
            raw_redis.flushall()
        for session in OWNERS:
            found = await entries(old, session)
            assert [entry.message for entry in found] == data.messages(session) + more
            context = await old.context(session)
            encoding = (CONFIGURED if session == "客服" else POLICY).encoding
            assert_sound(context, [entry.seq for entry in found], encoding)
            assert context.coverage.summarized
            assert context.messages[-1] == more[-1]
        assert await old.pins("support") == PINS
        assert (await old.search("PX-77120", user_id="ana"))[0].session_id == "support"
        assert len((await old.sessions()).items) == len(OWNERS)


async def test_it_edits_and_erases_what_a_current_worker_wrote(old, start_worker, raw_redis, raw_mongo):
    await start_worker()
    data = Data()
    ids = await data.append(old, "s", [*_OPENING, user("I am vegan."), *rounds(300, size=5)])
    await data.append(old, "t", [user("I work at Initech. The invoice is INV-20931."), *rounds(40)])
    for session in "st":
        await old.flush(session, until="profiled")
    assert "A-12345" in (await old.context("s")).summary

    (vegan,) = [note for note in await old.notes(user_id="ana") if "vegan" in note.text]
    assert await old.remove_note(vegan.id, user_id="ana")
    await old.add_note("Refund promised.", session_id="s")
    await old.configure("s", Policy(max_tokens=1000))
    await old.delete_messages("s", ids[:1])
    await old.rewind("s", before=ids[-100])
    data.erase("s", ids[:1] + ids[-100:])
    await old.delete("t")
    await old.flush("s", until="profiled")

    await data.assert_history(old, "s")
    context = await old.context("s")
    assert_sound(context, data.seqs("s"))
    assert (context.budget, context.coverage.omitted) == (1000, [])
    assert "Refund promised." in context.summary
    assert "花生" in context.summary
    assert not any("vegan" in note.text for note in await old.notes(user_id="ana"))
    assert await old.search("A-12345", user_id="ana") == []
    stored = everything_stored(raw_redis, raw_mongo)
    assert [mark for mark in (b"A-12345", b"Paris", b"Initech", b"INV-20931") if mark in stored] == []

    await old.delete_user("ana")
    assert "花生".encode() not in everything_stored(raw_redis, raw_mongo)


@pytest.mark.parametrize("starter", ["old", "new"])
async def test_it_shares_a_session_with_a_current_client(old, new, start_worker, starter):
    first, second = (old, new) if starter == "old" else (new, old)
    data = Data()
    await data.append(first, "s", _OPENING, idempotency_key="opening")
    assert (await second.append("s", _OPENING, idempotency_key="opening")).duplicate
    assert (await second.context("s")).messages == _OPENING
    with pytest.raises(Forbidden):
        await second.append("s", [user("Hello.")], user_id="mei")

    await start_worker()
    for number in range(12):
        writer, reader = (first, second) if number % 2 else (second, first)
        await data.append(writer, "s", turn(number))
        context = await reader.context("s")
        assert_sound(context, data.seqs("s"))
        assert context.messages[-1] == turn(number)[-1]
    await first.flush("s", until="profiled")
    await first.pin("s", "Gold plan.", name="plan")
    note = await first.add_note("Refund promised.", session_id="s")
    context = await second.context("s")
    assert context.coverage.summarized
    assert "Gold plan." in text(context)
    assert "Refund promised." in context.summary
    assert await second.unpin("s", "plan")
    assert await second.remove_note(note.id, session_id="s")
    shown = text(await first.context("s"))
    assert not any(gone in shown for gone in ("Gold plan.", "Refund promised."))

    assert await second.search("A-12345", session_id="s")
    version, erased = (await second.context("s")).version, [data.entries["s"][0]["id"]]
    await first.delete_messages("s", erased)
    data.erase("s", erased)
    with pytest.raises(Conflict):
        await second.append("s", [assistant("Too late.")], if_version=version)
    for client in (first, second):
        await data.assert_history(client, "s")
        assert "A-12345" not in text(await client.context("s", query="order A-12345"))


async def test_appends_of_both_clients_at_once_keep_their_order(old, new, worker):
    sent = {name: [user(f"{name} {number} {words(30)}") for number in range(40)] for name in ("old", "new")}

    async def send(client, name):
        for message in sent[name]:
            await client.append("s", [message])

    await asyncio.gather(send(old, "old"), send(new, "new"))
    await old.flush("s", until="summarized")
    stored = await transcript(old, "s")
    assert stored == await transcript(new, "s")
    for name, messages in sent.items():
        assert [message for message in stored if message["content"].startswith(name)] == messages


@pytest.mark.parametrize("writer", ["old", "new"])
async def test_either_client_lists_and_erases_what_the_other_left_unarchived(old, new, writer):
    first, second = (old, new) if writer == "old" else (new, old)
    # An index that the reader builds only once would miss what comes after these calls.
    assert (await second.sessions(user_id="ana")).items == []
    await first.append("listed", _OPENING, user_id="ana")
    assert [info.session_id for info in (await second.sessions(user_id="ana")).items] == ["listed"]
    await first.append("found", [user("The invoice is INV-20931.")], user_id="ana")
    assert [hit.session_id for hit in await second.search("INV-20931", user_id="ana")] == ["found"]
    await first.append("erased", _OPENING, user_id="ana")
    await second.delete_user("ana")
    for session in ("listed", "found", "erased"):
        assert await transcript(first, session) == []


async def test_it_reads_an_agents_note_and_its_edits_keep_the_mark(old, new):
    await new.tools(user_id="ana", write=True).run("remember", {"text": "Likes tea."})
    await old.add_note("Gold plan.", user_id="ana")
    assert [note.text for note in await old.notes(user_id="ana")] == ["Likes tea.", "Gold plan."]
    assert "Likes tea." in (await old.context("s", user_id="ana")).summary
    assert [note.by_agent for note in await new.notes(user_id="ana")] == [True, False]

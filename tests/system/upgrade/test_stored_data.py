"""The current code reads all that either release stored, with and without a current worker."""

import json

import pytest

from memory_store import Conflict, Forbidden
from tests.formats.rules import assert_accepted
from tests.support.chat import assert_sound, entries, rounds, text, transcript, user
from tests.support.stores import everything_stored
from tests.system.upgrade.release import CURRENT, SECOND
from tests.system.upgrade.released_data import CONFIGURED, ERASED_WORDS, OWNERS, PINS, POLICY

_UNARCHIVED = {"support": 4, "resumed": 1, "waiting": 3, "anonymous": 1}
_FINDABLE = [
    ("support", "A-12345"),
    ("support", "PX-77120"),
    ("客服", "花生"),
    ("expired", "LK-55017"),
    ("resumed", "INV-20931"),
    ("resumed", "VC-31337"),
    ("waiting", "会员号"),
]


@pytest.fixture(params=["no worker", "new worker"])
async def has_worker(request, data, memory, start_worker):
    if request.param == "no worker":
        return False
    await start_worker()
    for session in OWNERS:
        await memory.flush(session, until="profiled")
    for session in data.more.talks:
        await memory.with_namespace("more").flush(session)
    return True


def documented(note):
    fields = ("id", "section", "text", "at", "first", "last", "origin", "status", "replaced_by")
    sources = [(source.session_id, source.first, source.last) for source in note.sources]
    return {name: getattr(note, name) for name in fields} | {"sources": sources}


async def test_messages_contexts_pins_and_stats_are_whole(data, memory, has_worker):
    for session, owner in OWNERS.items():
        await data.assert_history(memory, session)
        policy = CONFIGURED if session == "客服" else POLICY
        stats = await memory.stats(session)
        assert (stats.user_id, stats.policy, stats.last_error) == (owner, policy, None)
        assert stats.messages == len(data.entries[session])
        assert stats.unarchived == (0 if has_worker else _UNARCHIVED.get(session, 0))
        context = await memory.context(session, user_id=owner)
        assert_sound(context, data.seqs(session), policy.encoding)
        assert (context.budget, context.degraded, context.coverage.omitted) == (policy.max_tokens, [], [])
        assert context.messages[-1] == data.messages(session)[-1]
        assert not any(word in text(context) for word in ERASED_WORDS)
    for session in ("客服", "expired"):
        stats, before = await memory.stats(session), data.stats[session]
        # The first release gave a picture another cost, so the tokens are those of a new append.
        fresh = memory.with_namespace("fresh")
        await fresh.configure(session, stats.policy)
        await fresh.append(session, data.messages(session))
        tokens = (await fresh.stats(session)).tokens_by_role
        assert (stats.rounds, stats.tokens_by_role) == (before.rounds, tokens)
        assert stats.summarized_through >= before.summarized_through

    assert await memory.pins("support") == PINS
    shown = text(await memory.context("support"))
    for kept in (*PINS.values(), "A-12345", "doorbell", "Refund promised by Friday."):
        assert kept in shown
    assert "B-67890" in (await memory.context("客服")).summary
    assert [entry.message for entry in await memory.expand("support", 1, 6)] == data.messages("support")[:6]
    assert await transcript(memory, "deleted") == []
    assert await transcript(memory.with_namespace("other"), "support") == [user("Another tenant's walrus.")]
    for session in ("support", "expired", "waiting"):
        with pytest.raises(Forbidden):
            await memory.context(session, user_id="mei")


async def test_each_format_reads_as_if_the_current_code_had_stored_it(data, connect, has_worker, raw_redis):
    more, fresh = await connect(namespace="more"), await connect(namespace="fresh")
    for name, talk in data.more.talks.items():
        await fresh.append(name, talk)
        for source in ("the migrated window", "a rebuilt one"):
            for budget in range(70, 400, 29):
                context = await more.context(name, format=name, max_tokens=budget)
                assert_accepted(name, context.request)
                expected = await fresh.context(name, format=name, max_tokens=budget)
                assert (context.request, context.tokens) == (expected.request, expected.tokens), source
            raw_redis.delete(*raw_redis.keys("memory:s:*:window"))
        assert await transcript(more, name) == talk
        stats, expected = await more.stats(name), await fresh.stats(name)
        assert (stats.rounds, stats.tokens_by_role) == (expected.rounds, expected.tokens_by_role)


async def assert_only_the_coach_knows(memory, *facts):
    shown = {
        agent: text(await memory.context(f"new {agent}", user_id="zoe", agent_id=agent))
        for agent in ("coach", "tutor", None)
    }
    for fact in facts:
        assert [agent for agent in shown if fact in shown[agent]] == ["coach"]


@pytest.mark.parametrize("release", [SECOND], indirect=True)
async def test_agents_and_forks_are_kept(data, connect, has_worker):
    more = await connect(namespace="more")
    await assert_only_the_coach_knows(more, "walnuts", "Trains on Mondays.")
    notes = await more.notes(user_id="zoe", agent_id="coach")
    assert [note.text for note in notes if note.by_agent] == ["Trains on Mondays."]
    for session, other in (("coach", "tutor"), ("tutor", "coach")):
        assert (await more.stats(session)).agent_id == session
        with pytest.raises(Forbidden):
            await more.context(session, agent_id=other)
    assert await more.search("EX-5521", user_id="zoe", agent_id="tutor")
    assert await more.search("EX-5521", user_id="zoe", agent_id="coach") == []

    assert await transcript(more, "fork") == data.more.forked
    assert len(await more.search("TK-88213", user_id="zoe")) == 1, "a shared message is found once"
    await more.delete("parent")
    assert (await more.context("fork")).messages[-len(data.more.forked) :] == data.more.forked


@pytest.mark.parametrize("release", [SECOND], indirect=True)
async def test_an_export_with_agents_imports(data, connect, worker, urls, tmp_path):
    (tmp_path / "more.jsonl").write_text(data.more.export, encoding="utf-8")
    await CURRENT.command(urls, "import", tmp_path / "more.jsonl", "--namespace", "copy")
    copy = await connect(namespace="copy")
    await copy.flush("coach", until="profiled")
    await assert_only_the_coach_knows(copy, "walnuts")
    assert await transcript(copy, "fork") == data.more.forked[:-1]


async def test_notes_are_kept(data, memory, has_worker):
    records = [({"session_id": session}, notes) for session, notes in data.notes.items()]
    records += [({"user_id": owner}, notes) for owner, notes in data.user_notes.items()]
    for whose, before in records:
        now = await memory.notes(**whose, history=True)
        if has_worker:  # it may have added notes, and ended some
            assert {(note.id, note.text) for note in before} <= {(note.id, note.text) for note in now}
        else:
            assert list(map(documented, now)) == list(map(documented, before))
    assert data.removed_note.text not in [note.text for note in await memory.notes(user_id="ana")]
    summary = (await memory.context("new", user_id="ana")).summary
    assert "Berlin" in summary
    assert "Prefers email to calls." in summary
    ended = [note.text for note in data.user_notes["ana"] if note.status == "replaced"]
    assert [gone for gone in (*ended, "vegan", "marzipan") if gone in summary] == []
    assert "花生" in (await memory.context("新", user_id="mei")).summary


async def test_search_finds_indexed_expired_and_unarchived_messages(data, memory, has_worker):
    for session, query in _FINDABLE:
        for scope in ({"user_id": OWNERS[session]}, {"session_id": session}):
            best, *_ = await memory.search(query, **scope)
            assert best.session_id == session
            assert query in best.excerpt
            assert best.message in data.messages(session)
    for word in (*ERASED_WORDS, "walrus", "narwhal", "umbrellas", "花生"):
        assert await memory.search(word, user_id="ana") == []
    recalling = await memory.context("waiting", query="locker code", recall_from="user")
    assert recalling.tokens_by_part["recalled"]
    assert "The locker code is LK-55017." in text(recalling)


@pytest.mark.parametrize("owner", [None, "ana"])
async def test_sessions_lists_the_unarchived_too(data, memory, owner):
    listed = (await memory.sessions(user_id=owner)).items
    expected = [(s, whose, len(data.entries[s])) for s, whose in OWNERS.items() if owner in (None, whose)]
    assert sorted((info.session_id, info.user_id, info.messages) for info in listed) == sorted(expected)


async def test_a_retry_is_still_a_duplicate(data, memory, has_worker):
    assert len(data.keyed) == 5
    for session, messages, options, ids in data.keyed:
        again = await memory.append(session, messages, **options)
        assert (again.duplicate, again.ids) == (True, ids)
        with pytest.raises(Conflict):
            await memory.append(session, [user("Something else.")], **options)
        await data.assert_history(memory, session)


async def test_delete_user_erases_unarchived_sessions_too(data, memory, start_worker, raw_redis, raw_mongo):
    marks = [b"A-12345", b"PX-77120", b"LK-55017", b"INV-20931", b"VC-31337", b"M-40412", b"Prefers email"]
    stored = everything_stored(raw_redis, raw_mongo)
    assert all(mark in stored for mark in marks)
    await memory.delete_user("ana")
    stored = everything_stored(raw_redis, raw_mongo)
    assert [mark for mark in marks if mark in stored] == []

    await start_worker()
    for session in ("客服", "anonymous"):
        await memory.flush(session)
        await data.assert_history(memory, session)
    assert {info.session_id for info in (await memory.sessions()).items} == {"客服", "anonymous"}
    assert await memory.notes(user_id="ana", history=True) == []
    assert len((await memory.with_namespace("other").sessions(user_id="ana")).items) == 2


async def test_sessions_go_on_and_old_notes_can_be_erased(data, connect, start_worker):
    memory = await connect(policy=POLICY)
    await start_worker()
    for session in ("support", "客服", "expired"):
        await memory.append(session, rounds(40, start=1000))
        await memory.flush(session, until="profiled")
        assert await transcript(memory, session) == data.messages(session) + rounds(40, start=1000)
        stats = await memory.stats(session)
        assert stats.summarized_through > data.stats[session].summarized_through
        assert stats.policy == data.stats[session].policy
    assert "Refund promised by Friday." in (await memory.context("support")).summary

    # Workers read the remaining messages again after this, and must not bring the removed note back.
    await memory.delete_messages("support", [data.entries["support"][1]["id"]])
    await memory.delete_messages("客服", [data.entries["客服"][0]["id"]])
    for session in ("support", "客服"):
        await memory.flush(session, until="profiled")
    assert not any("vegan" in note.text for note in await memory.notes(user_id="ana"))
    assert not any("花生" in note.text for note in await memory.notes(user_id="mei", history=True))
    assert "B-67890" not in text(await memory.context("客服"))
    assert await memory.search("花生", user_id="mei") == []


async def test_an_export_of_the_release_imports(data, connect, start_worker, urls, tmp_path):
    await start_worker()
    (tmp_path / "all.jsonl").write_text(data.export, encoding="utf-8")
    await CURRENT.command(urls, "import", tmp_path / "all.jsonl", "--namespace", "copy")
    copy = await connect(namespace="copy")
    for session, count in data.exported.items():
        for entry, written in zip(await entries(copy, session), data.entries[session][:count], strict=True):
            kept = written.keys() - {"id", "seq"}
            assert {name: getattr(entry, name) for name in kept} == {name: written[name] for name in kept}
        assert (await copy.stats(session)).user_id == OWNERS[session]
    assert await copy.pins("support") == PINS
    assert (await copy.stats("客服")).policy == CONFIGURED
    assert "Refund promised by Friday." in [note.text for note in await copy.notes(session_id="support")]
    assert "Prefers email to calls." in [note.text for note in await copy.notes(user_id="ana")]

    # Programs read exports too: a session that hasn't changed still has every key, with its value.
    (before,) = [line for line in map(json.loads, data.export.splitlines()) if line["session_id"] == "客服"]
    now = json.loads(await CURRENT.command(urls, "export", "客服"))
    assert before.keys() <= now.keys()
    assert before["policy"].items() <= now["policy"].items()
    for key in ("user_id", "messages", "policy_fixed", "pins"):
        assert now[key] == before[key]
    for old, new in zip(before["details"], now["details"], strict=True):
        assert old.items() <= new.items()

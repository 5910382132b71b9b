"""Handing a session over to another agent. The jobs are run by hand, so that each test decides when."""

import asyncio
import threading

import pytest

from memory_store import Forbidden, Policy
from memory_store.session import update
from tests.notes.helpers import asked, reply, texts, with_llm
from tests.support.chat import assert_sound, assistant, eventually, rounds, text, transcript, user
from tests.support.costs import open_services, run_due
from tests.support.faults import key_of
from tests.support.llm import ScriptedLLM
from tests.support.stores import everything_stored

BOT, MARIA = ({"user_id": "ann", "agent_id": agent} for agent in ("bot", "person:maria"))
BEFORE = [user("I am allergic to peanuts."), assistant("Noted.")]
AFTER = [user("I work as a nurse in Porto."), assistant("Thank you.", name="Maria")]
JOBS = ("archive", "compact", "index", "profile")


@pytest.fixture
async def services(urls):
    async with open_services(urls, idle_after=0.001) as services:
        yield services


@pytest.fixture
def llm():
    with ScriptedLLM() as llm:
        yield llm


@pytest.fixture
async def with_model(urls, llm):
    async with open_services(urls, idle_after=0.001, **with_llm(llm)) as services:
        yield services


async def known(memory, whose):
    return " ".join(await texts(memory, **whose))


async def test_the_next_context_has_the_transcript_and_only_the_new_agents_notes(memory, services, raw_redis):
    await memory.add_note("Lives in Leeds.", user_id="ann")
    await memory.add_note("Is suspected of fraud.", **BOT)
    await memory.add_note("Likes short replies.", **MARIA)
    await memory.append("earlier", [user("My locker code word is zebra.")], **BOT)
    await memory.append("s", BEFORE, **BOT)
    await run_due(services, *JOBS)
    await memory.append("s", [user("Get me a person.")], **BOT)
    query = "fraud locker code word"
    shown = text(await memory.context("s", query=query, **BOT))
    assert all(word in shown for word in ("fraud", "zebra"))
    assert await memory.search("peanuts", **BOT)

    assert (await memory.update_session("s", **MARIA)).agent_id == "person:maria"
    await memory.append("s", AFTER, **MARIA)
    for _ in ("in Redis", "expired"):
        for whose in (MARIA, {}):
            shown = text(await memory.context("s", query=query, **whose))
            assert all(word in shown for word in ("peanuts", "a person", "nurse", "Leeds", "short replies"))
            tools = memory.tools("s", write=True, **whose)
            shown += await tools.run("search_memory", {"query": query}) + await tools.run("list_notes", {})
            assert not any(word in shown for word in ("suspected", "zebra"))
        for refused in (memory.context("s", **BOT), memory.append("s", [assistant("Late.")], **BOT)):
            with pytest.raises(Forbidden):
                await refused
        assert await memory.search("nurse", **BOT) == []
        assert [info.session_id for info in (await memory.sessions(agent_id="person:maria")).items] == ["s"]
        raw_redis.delete(*raw_redis.keys())


@pytest.mark.parametrize("first", ["bot", pytest.param(None, marks=pytest.mark.system)])
@pytest.mark.parametrize("was_read", [True, False])
async def test_each_agent_learns_only_what_was_said_to_it(memory, services, first, was_read):
    former = {"user_id": "ann", "agent_id": first}
    await memory.append("s", BEFORE, **former)
    if was_read:
        await run_due(services, *JOBS)
    await memory.update_session("s", **MARIA)
    await memory.append("s", AFTER, **MARIA)
    await memory.update_session("s", agent_id="billing")
    await memory.append("s", [user("I have diabetes.")])
    await memory.fork("s", "copy")
    await run_due(services, *JOBS)
    for _ in ("the session", "its fork"):
        records = [record async for record in memory.export(user_id="ann") if not record["session_id"]]
        learned = {
            record["agent_id"]: [word for word in ("peanuts", "nurse", "diabetes") if word in str(record)]
            for record in records
        }
        assert learned == {first: ["peanuts"], "person:maria": ["nurse"], "billing": ["diabetes"]}
        await memory.delete("s")
        await run_due(services, *JOBS)


@pytest.mark.parametrize("erasure", ["delete_messages", "rewind", "delete"])
async def test_an_erasure_finds_the_notes_of_the_former_agent(
    memory, services, erasure, raw_redis, raw_mongo
):
    ids = (await memory.append("s", BEFORE, **BOT)).ids
    await run_due(services, *JOBS)
    await memory.update_session("s", **MARIA)
    assert "peanuts" in await known(memory, BOT)
    given = {"delete_messages": {"ids": ids}, "rewind": {"before": ids[0]}, "delete": {}}
    await getattr(memory, erasure)("s", **given[erasure])
    assert b"peanuts" not in everything_stored(raw_redis, raw_mongo)


async def test_a_request_to_forget_reaches_what_the_former_agent_noted(memory, services):
    await memory.append("s", BEFORE, **BOT)
    await run_due(services, *JOBS)
    await memory.update_session("s", **MARIA)
    await memory.append("s", [user("Please forget that I am allergic to peanuts."), assistant("Done.")])
    await run_due(services, *JOBS)
    assert await known(memory, BOT) == ""


async def test_an_agents_deleted_record_is_not_filled_again(memory, services):
    await memory.append("s", BEFORE, **BOT)
    await memory.update_session("s", **MARIA)
    await memory.append("s", AFTER, **MARIA)
    await memory.delete_user("ann", agent_id="bot")
    await run_due(services, *JOBS)
    assert (await known(memory, BOT), await transcript(memory, "s")) == ("", [*BEFORE, *AFTER])
    assert "nurse" in await known(memory, MARIA)


async def test_in_a_group_each_agent_learns_only_what_was_said_to_it(memory, services):
    for speaker in ("ann", "bo"):
        await memory.append("room", BEFORE[:1], speaker_id=speaker, agent_id="bot")
    await memory.update_session("room", agent_id=MARIA["agent_id"])
    await memory.append("room", AFTER[:1], speaker_id="ann")
    await memory.delete_user("bo", agent_id="bot")
    await run_due(services, *JOBS)
    told_bot, told_maria = await known(memory, BOT), await known(memory, MARIA)
    assert ("peanuts" in told_bot, "nurse" in told_bot) == (True, False)
    assert ("peanuts" in told_maria, "nurse" in told_maria) == (False, True)
    assert await texts(memory, user_id="bo", agent_id="bot") == []
    await memory.delete("room")
    assert await known(memory, BOT) == ""


async def test_an_append_that_is_taken_during_the_hand_over_stays(memory, monkeypatch, raw_redis):
    await memory.append("s", BEFORE[:1], **BOT)
    rebuild = update.show_change

    async def after_a_reply(*arguments):
        await memory.append("s", BEFORE[1:], **BOT)
        await rebuild(*arguments)

    monkeypatch.setattr(update, "show_change", after_a_reply)
    await memory.update_session("s", **MARIA)
    assert await transcript(memory, "s", **MARIA) == BEFORE
    await memory.sessions()  # which archives it
    raw_redis.delete(*raw_redis.keys())
    await memory.append("s", [assistant("Late.")], **BOT)
    assert (await transcript(memory, "s"), (await memory.stats("s")).refused) == (BEFORE, 1)


def repeats_what_it_is_shown(body):
    """A model that writes a fact for each known word, and lets a private note into its summary."""
    facts = [fact for fact in ("Is allergic to peanuts.", "Works as a nurse.") if fact[-6:-1] in said(body)]
    return reply(*facts, summary="A swindler wrote in." if "fraud" in asked(body) else "Ann wrote in.")(body)


def said(body):
    return " ".join(line for line in asked(body).splitlines() if line.startswith("["))


@pytest.mark.parametrize("knows_more", [True, False])
async def test_what_a_model_wrote_beside_private_notes_is_written_again(memory, llm, with_model, knows_more):
    llm.default = repeats_what_it_is_shown
    if knows_more:
        await memory.add_note("Is suspected of fraud.", **BOT)
    await memory.append("s", BEFORE, **BOT)
    await run_due(with_model, *JOBS)
    assert ("swindler" in (await memory.sessions()).items[0].summary) == knows_more

    info = await memory.update_session("s", **MARIA)
    assert info.summary == (None if knows_more else "Ann wrote in.")
    llm.requests.clear()
    await memory.append("s", AFTER, **MARIA)
    await run_due(with_model, *JOBS)
    assert not any(word in str(llm.requests) for word in ("fraud", "swindler"))
    assert (await memory.sessions()).items[0].summary == "Ann wrote in."
    assert await known(memory, MARIA) == "Works as a nurse."
    assert "peanuts" in await known(memory, BOT)
    shown = text(await memory.context("next", **MARIA))
    assert ("Ann wrote in." in shown, "swindler" in shown) == (True, False)


async def test_the_summary_goes_to_the_next_sessions_of_the_present_agent_alone(memory, llm, with_model):
    llm.default = repeats_what_it_is_shown
    await memory.add_note("Is suspected of fraud.", **MARIA)
    await memory.append("s", BEFORE, **BOT)
    await memory.update_session("s", **MARIA)
    await memory.append("s", AFTER, **MARIA)
    await run_due(with_model, *JOBS)
    await with_model.stores.sessions.unread(key_of("s"), 0)  # the bot's part is read beside the summary
    await with_model.stores.work.wake("profile", [key_of("s")])
    await run_due(with_model, *JOBS)
    assert "swindler" in text(await memory.context("hers", **MARIA))
    shown = text(await memory.context("its", **BOT))
    assert ("peanuts" in shown, "wrote in" in shown) == (True, False)


async def test_a_private_note_that_was_removed_before_the_hand_over_is_in_no_summary(memory, llm, with_model):
    llm.default = repeats_what_it_is_shown
    note = await memory.add_note("Is suspected of fraud.", **BOT)
    await memory.append("s", BEFORE, **BOT)
    await run_due(with_model, *JOBS)
    await memory.remove_note(note.id, **BOT)
    assert (await memory.update_session("s", **MARIA)).summary is None


async def test_a_folded_session_is_folded_again_without_the_private_notes(connect, llm, with_model):
    def writes_it_down(body):
        text = "The swindler is allergic to peanuts." if "fraud" in asked(body) else "Is allergic to peanuts."
        return reply(*[{"op": "add", "about": "session", "text": text}] * ("peanuts" in said(body)))(body)

    llm.default = writes_it_down
    memory = await connect(policy=Policy(max_rounds=4, keep_rounds=2))
    await memory.add_note("Is suspected of fraud.", **BOT)
    await memory.append("s", [*BEFORE, *rounds(6)], **BOT)
    await memory.add_note("Wants a refund.", session_id="s")
    await run_due(with_model, *JOBS)
    assert "swindler" in (await memory.context("s", **BOT)).summary

    await memory.update_session("s", **MARIA)
    context = await memory.context("s", query="swindler", **MARIA)
    assert_sound(context, list(range(1, 15)))
    assert ("swindler" in text(context), "refund" in context.summary) == (False, True)
    await run_due(with_model, *JOBS)
    summary = (await memory.context("s", **MARIA)).summary
    assert ("Is allergic to peanuts." in summary, "swindler" in summary) == (True, False)


async def test_a_reading_that_is_under_way_leaves_nothing_in_the_session(memory, llm, with_model):
    begun, handed_over = threading.Event(), threading.Event()

    def slowly(body):
        begun.set()
        handed_over.wait(30)
        return repeats_what_it_is_shown(body)

    llm.default = slowly
    await memory.add_note("Is suspected of fraud.", **BOT)
    await memory.append("s", BEFORE, **BOT)
    jobs = asyncio.create_task(run_due(with_model, *JOBS))
    await eventually(begun.is_set)
    await memory.update_session("s", **MARIA)
    handed_over.set()
    await jobs
    assert (await memory.sessions()).items[0].summary == "Ann wrote in."
    assert (await known(memory, MARIA), "peanuts" in await known(memory, BOT)) == ("", True)

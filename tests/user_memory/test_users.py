"""A user's notes, across sessions."""

import asyncio
import re
import threading
from datetime import timedelta

import pytest

from memory_store import Policy
from tests.notes.helpers import DAY, asked, reply, say, texts, with_llm
from tests.support.chat import assistant, eventually, rounds, user, words
from tests.support.llm import ScriptedLLM
from tests.support.stores import everything_stored


async def tell(memory, session_id, text, **options):
    return await say(
        memory, [user(text), assistant("Noted.")], session_id, "profiled", user_id="u", **options
    )


async def summary(memory, session_id):
    return (await memory.context(session_id, user_id="u")).summary or ""


async def test_an_idle_session_gives_notes_to_the_next_and_evicts_nothing(memory, start_worker):
    await start_worker(idle_after=0.2)
    await memory.append("a", [user("我叫张三，对花生过敏。今天天气怎么样？")], user_id="u")
    await eventually(lambda: memory.notes(user_id="u"))
    assert await texts(memory, user_id="u") == ["用户：我叫张三，对花生过敏"]
    assert (await memory.context("a")).coverage.verbatim == [(1, 1)]
    assert "花生" in await summary(memory, "b")
    assert not (await memory.context("c", user_id="other")).summary


async def test_the_newer_fact_comes_last_whichever_is_read_last(memory, worker):
    await tell(memory, "a", "I live in Paris.", at=DAY)
    await tell(memory, "b", "I moved to Berlin.", at=DAY + timedelta(days=9))
    await tell(memory, "old", "I live in Rome.", at=DAY - timedelta(days=9))
    assert (await summary(memory, "new")).splitlines()[2:-1] == [
        "2025-02-23",
        "- user: I live in Rome",
        "2025-03-04",
        "- user: I live in Paris",
        "2025-03-13",
        "- user: I moved to Berlin",
    ]


async def test_a_role_play_lasts_from_one_reading_to_the_next_and_through_an_erasure(memory, worker):
    await tell(memory, "a", "Let's role-play, you're the innkeeper.")
    erased = await tell(memory, "a", "My name is Thorin.")
    await memory.delete_messages("a", erased.ids)
    await tell(memory, "a", "I live in Erebor.")
    await tell(memory, "a", "Enough role-play. I live in Leeds.")
    assert await texts(memory, user_id="u") == ["user: I live in Leeds"]


async def test_a_guest_who_spoke_first_loses_their_notes_when_the_owner_speaks(memory, worker):
    for name, line in (("Bob", "I have epilepsy. Where is order B-2002?"), ("u", "I keep bees.")):
        await say(memory, [{**user(line), "name": name}], "a", "profiled", user_id="u")
    assert await texts(memory, user_id="u") == ["u: I keep bees"]
    assert "B-2002" not in await summary(memory, "b")


async def test_an_answer_keeps_the_question_that_an_earlier_reading_ended_on(memory, worker):
    for message in (assistant("Any allergies?"), user("Yes, penicillin.")):
        await say(memory, [message], "a", "profiled", user_id="u")
    assert await texts(memory, user_id="u") == ['user: (asked "Any allergies?") Yes, penicillin']


async def test_another_sessions_change_reaches_a_busy_one_only_at_a_compaction(connect, worker):
    memory = await connect(policy=Policy(max_tokens=1000))
    await tell(memory, "a", "I live in Paris.")
    await tell(memory, "b", "Hello.")
    before = await summary(memory, "b")
    await tell(memory, "a", "I moved to Berlin.")
    assert "Paris" in before
    assert await summary(memory, "b") == before
    await say(memory, rounds(15), "b")
    assert "Berlin" in await summary(memory, "b")


async def test_a_compaction_updates_the_users_notes_without_waiting(connect, worker):
    memory = await connect(policy=Policy(max_tokens=1000))
    await say(memory, [user("I am vegan."), *rounds(15)], user_id="u")
    assert await eventually(lambda: texts(memory, user_id="u")) == ["user: I am vegan"]


async def test_erasing_a_source_takes_its_copies_and_leaves_the_older_note(
    memory, worker, raw_redis, raw_mongo
):
    await tell(memory, "a", "I live in Paris.")
    moved = await tell(memory, "b", "I moved to Berlin.")
    assert "Berlin" in await summary(memory, "c")
    await memory.delete_messages("b", moved.ids[:1])
    assert b"Berlin" not in everything_stored(raw_redis, raw_mongo)
    assert "Paris" in await summary(memory, "d")


async def test_a_person_can_correct_the_record(memory, worker):
    await tell(memory, "a", "I live in Paris.")
    (wrong,) = await memory.notes(user_id="u")
    assert "Paris" in await summary(memory, "b")
    await memory.add_note("Lives in Lyon.", user_id="u")
    assert await memory.remove_note(wrong.id, user_id="u")
    for shown in (await summary(memory, "b"), await summary(memory, "c")):
        assert "Lyon" in shown
        assert "Paris" not in shown


def facts(body):
    return reply(*re.findall(r"\] user: (.*)", asked(body)))


@pytest.mark.system
@pytest.mark.parametrize("by_llm", [False, True])
async def test_sessions_read_at_once_lose_no_update_and_cost_a_call_each(memory, start_worker, by_llm):
    with ScriptedLLM(facts, delay=0.05) as llm:
        await start_worker(**with_llm(llm) if by_llm else {})
        await asyncio.gather(*(tell(memory, f"s{n}", f"I am allergic to thing{n}") for n in range(5)))
    assert sorted(note[-1] for note in await texts(memory, user_id="u")) == list("01234")
    assert len(llm.requests) == 5 * by_llm


@pytest.mark.system
async def test_regenerating_a_reply_keeps_the_llms_notes_and_other_erasures_rebuild_them(
    memory, start_worker
):
    with ScriptedLLM(facts) as llm:
        await start_worker(**with_llm(llm))
        ids = (
            await say(memory, [user("one"), user("two"), assistant("Hm.")], "a", "profiled", user_id="u")
        ).ids
        await memory.rewind("a", before=ids[2])
        await say(memory, [assistant("Better.")], "a", "profiled")
        assert await texts(memory, user_id="u") == ["one", "two"]
        await memory.delete_messages("a", ids[:1])
        await memory.flush("a", until="profiled")
        assert await texts(memory, user_id="u", history=True) == ["two"]


async def test_an_erasure_leaves_the_llms_notes_from_other_messages_of_its_batch(memory, start_worker):
    cited = {"Keeps zebras": 1, "Paints murals": 3, "Paints murals of zebras": 3}
    changes = [{"op": "add", "text": text, "first": seq, "last": seq} for text, seq in cited.items()]
    with ScriptedLLM(lambda body: reply(*changes * ("I keep" in asked(body)))) as llm:
        await start_worker(**with_llm(llm))
        said = [user("I keep zebras."), assistant("Oh."), user("I'm painting a mural.")]
        ids = (await say(memory, said, "a", "profiled", user_id="u")).ids
        assert await texts(memory, user_id="u") == list(cited)
        await memory.delete_messages("a", ids[:1])
        assert await texts(memory, user_id="u", history=True) == ["Paints murals"]
        assert "Paints murals" in await summary(memory, "b")


@pytest.mark.parametrize("erase", ["delete_messages", "delete", "delete_user"])
async def test_a_job_in_flight_brings_nothing_back(memory, start_worker, raw_redis, raw_mongo, erase):
    running, go_on = threading.Event(), threading.Event()

    def slowly(body):
        running.set()
        go_on.wait(60)
        return facts(body)

    with ScriptedLLM(slowly) as llm:
        await start_worker(**with_llm(llm, idle_after=0.01))
        ids = (await memory.append("a", [user("secret99")], user_id="u")).ids
        await eventually(running.is_set)
        arguments = {"delete_messages": ("a", ids), "delete": ("a",), "delete_user": ("u",)}[erase]
        await getattr(memory, erase)(*arguments)
        go_on.set()
        await eventually(lambda: not raw_mongo.users.find_one({"turn": {"$exists": True}}))
    assert b"secret99" not in everything_stored(raw_redis, raw_mongo)


@pytest.mark.parametrize("whose", [{"user_id": "u"}, {"session_id": "a"}])
async def test_a_removed_note_stays_away_until_it_is_said_again(connect, worker, whose):
    memory = await connect(policy=Policy(max_rounds=2, keep_rounds=1))

    async def talk(*said):
        return await say(memory, [*map(user, said), *rounds(3)], "a", "profiled", user_id="u")

    async def homes():
        return [note for note in await memory.notes(**whose) if "Berlin" in note.text]

    ids = (await talk("I am vegan.", "I live in Paris.", "I moved to Berlin. I am 30 years old.")).ids
    (wrong,) = await homes()
    await memory.remove_note(wrong.id, **whose)
    await memory.delete_messages("a", ids[:1])
    await memory.flush("a", until="profiled")
    assert "user: I am 30 years old" in await texts(memory, **whose)
    assert not await homes()
    await talk("I moved to Berlin.")
    assert len(await homes()) == 1


async def test_a_note_that_the_llm_writes_again_after_its_removal_is_dropped(memory, start_worker):
    # The removed words are hidden from the model, which guesses them.
    with ScriptedLLM(lambda body: reply("two") if "…" in asked(body) else facts(body)) as llm:
        await start_worker(**with_llm(llm))
        ids = (await say(memory, [*map(user, ["one", "two", "three"])], "a", "profiled", user_id="u")).ids
        await memory.remove_note((await memory.notes(user_id="u"))[1].id, user_id="u")
        await memory.delete_messages("a", ids[:1])
        await memory.flush("a", until="profiled")
    assert await texts(memory, user_id="u", history=True) == ["three"]


async def test_an_llms_note_that_borrows_from_another_goes_with_its_source(memory, start_worker):
    def borrowing(body):
        if "tea" not in asked(body):
            return reply("Lives in Zanzibar")
        return reply("Drinks tea at home in Zanzibar" if "Zanzibar" in asked(body) else "Drinks tea")

    with ScriptedLLM(borrowing) as llm:
        await start_worker(**with_llm(llm))
        await tell(memory, "a", "I live in Zanzibar.")
        await tell(memory, "b", "I drink tea.")
        await memory.delete("a")
        assert "Zanzibar" not in str(await texts(memory, user_id="u", history=True))
        await memory.flush("b", until="profiled")
        assert await texts(memory, user_id="u") == ["Drinks tea"]


async def test_a_message_larger_than_a_batch_is_read_to_its_end(memory, start_worker):
    with ScriptedLLM(
        lambda body: reply(*re.findall(r"fact\d", asked(body).partition("<messages>")[2]))
    ) as llm:
        await start_worker(**with_llm(llm, llm_window=2048))
        await tell(memory, "a", "".join(f"{words(500)} fact{n}. " for n in range(4)))
    assert await texts(memory, user_id="u") == [f"fact{n}" for n in range(4)]
    assert sum(asked(request.body).count("fact3.") for request in llm.requests) == 1

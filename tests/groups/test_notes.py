"""What each speaker says of themselves goes to their own notes, and nothing else of theirs enters a group."""

import re
import threading

import pytest

from memory_store import Policy
from memory_worker.compaction import voice
from tests.groups.helpers import notes_of, noting_facts, reachable, speak
from tests.notes.helpers import as_json, asked, say, texts, with_llm
from tests.support.chat import assert_sound, assistant, eventually, rounds, text, user
from tests.support.llm import ScriptedLLM
from tests.support.stores import everything_stored

FOLDING = Policy(max_rounds=2, keep_rounds=1)


def change(words, quote, seq, **fields):
    return {"op": "add", "about": "user", "text": words, "quote": quote, "first": seq, "last": seq} | fields


async def test_with_no_llm_two_speakers_of_one_name_keep_their_own_notes(memory, worker):
    await speak(memory, "u1", "I have diabetes.", name="Alex")
    await speak(memory, "u2", "我对花生过敏。", name="Alex")
    await speak(memory, "u3", "Let's role-play. You are a dragon and I am a knight.")
    await speak(memory, "u3", "I live in a castle in Camelot.")
    await speak(memory, "u2", "I live in Porto.", name="Alex")
    await memory.append("g", [user("I am a nurse.")])
    await memory.flush("g", until="profiled")

    assert await notes_of(memory, "u1") == ["user: I have diabetes"]
    assert await notes_of(memory, "u2") == ["用户：我对花生过敏", "user: I live in Porto"]
    assert await notes_of(memory, "u3") == []
    own = text(await memory.context("own", user_id="u1"))
    assert "diabetes" in own
    assert "Porto" not in own


async def test_with_no_llm_what_concerns_one_speaker_gives_another_no_note(memory, worker):
    async def reply_to(speaker, words):
        await memory.append("g", [assistant(words)], speaker_id=speaker)

    await speak(memory, "ana", "I have diabetes.")
    await reply_to("ana", "Are you allergic to insulin?")
    await speak(memory, "bob", "Yes")
    await speak(memory, "bob", "Diabetes runs in families.")
    await reply_to("ana", "Any allergies?")
    await speak(memory, "ana", "Yes, penicillin.")
    await reply_to("ana", "I will send you the list of hotels tomorrow.")
    await speak(memory, "cleo", "Just kidding.")
    await memory.configure("g", FOLDING)
    await say(memory, rounds(3), "g", "profiled")
    await memory.flush("g", until="summarized")

    assert await notes_of(memory, "bob") == []
    assert 'user: (asked "Any allergies?") Yes, penicillin' in await notes_of(memory, "ana")
    shown = await texts(memory, session_id="g")
    assert "assistant: I will send you the list of hotels tomorrow." in shown
    assert "insulin" not in str(shown)


async def test_an_llm_is_not_told_that_a_speaker_answers_a_question_to_another(memory, start_worker):
    with ScriptedLLM(noting_facts) as llm:
        await start_worker(**with_llm(llm))
        for speaker in ("bob", "ana"):
            await say(
                memory,
                [user("I have gout."), assistant("Any allergies?")],
                speaker,
                "profiled",
                speaker_id="ana",
            )
            await say(memory, [user("Lunch is at noon in room 12.")], speaker, "profiled", speaker_id=speaker)
            assert ("has just asked" in asked(llm.requests[-1].body)) == (speaker == "ana")


async def test_an_llms_note_goes_to_the_speaker_of_its_quote_and_ends_nobody_elses(memory, start_worker):
    first = as_json(
        change("Lives in Lisbon.", "I live in Lisbon", 1, key="home"),
        change("Lives in Oslo.", "I live in Oslo", 2, key="home"),
        change("Is vegan.", "me too", 3) | {"last": 4},
    )
    second = as_json(
        change("Lives in Rome.", "Ana moved to Rome", 5, op="replace", ids=["u1", "u2"]),
        change("Lives in Porto.", "I moved to Porto", 6, key="home"),
    )
    for speaker, words in [("ana", "I live in Lisbon"), ("bob", "I live in Oslo"), ("ana", "me too")]:
        await speak(memory, speaker, words)
    await speak(memory, "bob", "me too")
    with ScriptedLLM([first, as_json(), second, as_json()]) as llm:
        await start_worker(**with_llm(llm))
        await memory.flush("g", until="profiled")
        await speak(memory, "bob", "Ana moved to Rome")
        await speak(memory, "ana", "No, I moved to Porto")
        await memory.flush("g", until="profiled")
        await memory.configure("g", FOLDING)
        llm.default = as_json()
        await say(memory, rounds(3), "g")

    assert await memory.profile(user_id="ana") == {"home": "Lives in Porto."}
    assert await notes_of(memory, "ana") == ["Lives in Porto."]
    assert await notes_of(memory, "bob") == ["Lives in Oslo."]
    assert await texts(memory, session_id="g") == ["bob: Lives in Oslo.", "ana: Lives in Porto."]
    assert (await memory.stats("g")).dropped_notes == 2


@pytest.mark.parametrize("has_llm", [False, True])
async def test_a_lone_other_name_in_an_owned_session_is_not_the_owner(memory, start_worker, has_llm):
    with ScriptedLLM(noting_facts) as llm:
        await start_worker(**with_llm(llm) if has_llm else {})
        owner = {"user_id": "ana@example.com"}
        await say(memory, [user("I have diabetes.", name="Bob")], "a", "profiled", **owner)
        await say(memory, [user("I am allergic to peanuts.", name="Ana")], "b", "profiled", **owner)

    (note,) = await notes_of(memory, "ana@example.com")
    assert "peanuts" in note


@pytest.mark.parametrize("has_llm", [False, True])
async def test_a_lone_name_may_be_the_owners_so_its_request_to_forget_hides(memory, start_worker, has_llm):
    def model(body):
        forget = {"op": "forget", "ids": ["u1"], "text": "diabetes", "quote": "forget that I have diabetes"}
        return as_json(forget) if "Please forget" in asked(body) else noting_facts(body)

    with ScriptedLLM(model) as llm:
        await start_worker(**with_llm(llm) if has_llm else {})
        await say(memory, [user("I have diabetes.", name="User")], "a", "profiled", user_id="u-8812")
        (note,) = await notes_of(memory, "u-8812")
        request = user("Please forget that I have diabetes.", name="Ana")
        await say(memory, [request], "b", "profiled", user_id="u-8812")

        assert await notes_of(memory, "u-8812") == []
        assert "diabetes" not in text(
            await memory.context("c", user_id="u-8812", query="Do I have diabetes?")
        )
        await memory.unforget(user_id="u-8812")
        assert await notes_of(memory, "u-8812") == [note]


async def test_notes_that_an_earlier_release_took_from_a_lone_name_outlast_a_new_reading(
    memory, worker, monkeypatch
):
    with monkeypatch.context() as earlier:
        earlier.setattr(voice, "is_owner", lambda *_: True)
        first = await memory.append("s", [user("I live in Porto.", name="Ana")], user_id="u-8812")
        await say(memory, [user("I am allergic to peanuts.", name="Ana")], "s", "profiled")
    await memory.delete_messages("s", first.ids)
    await memory.flush("s", until="profiled")

    assert await notes_of(memory, "u-8812") == ["Ana: I am allergic to peanuts"]


@pytest.mark.system
async def test_the_one_who_is_answered_gets_what_they_said_here_behind_a_shared_prefix(connect, worker):
    memory = await connect(policy=Policy(max_tokens=700, max_rounds=4, keep_rounds=1))
    await say(memory, [user("I have asthma.")], "own", "profiled", user_id="m0")
    await speak(memory, "m0", "I am allergic to shellfish.", "other")
    await memory.flush("other", until="profiled")
    for number in range(40):
        await speak(memory, f"m{number}", f"I am allergic to {'peanuts' if number else 'penicillin'}.")
    await say(memory, rounds(2, 3), "g", "profiled")

    plain = await memory.context("g")
    speaker = next(f"m{number}" for number in range(40) if f"m{number}:" not in text(plain))
    context = await memory.context("g", speaker_id=speaker)

    assert_sound(context)
    assert f"{speaker}: I am allergic to" in context.messages[-3]["content"]
    assert context.messages[:-3] + context.messages[-2:] == plain.messages
    assert (await memory.context("g", speaker_id="stranger")).messages == plain.messages
    found = await reachable(memory, "g", "m0", "Do I have asthma, and am I allergic to shellfish?")
    assert "penicillin" in found
    assert "asthma" not in found
    assert "shellfish" not in found
    await memory.fork("g", "fork")
    assert f"{speaker}: I am" in text(await memory.context("fork", speaker_id=speaker))
    for budget in range(plain.tokens, plain.tokens + 60, 7):
        assert_sound(await memory.context("g", speaker_id=speaker, max_tokens=budget))


async def test_a_note_that_rests_on_anothers_message_goes_with_that_speaker(
    memory, start_worker, raw_redis, raw_mongo
):
    replies = [
        as_json(
            change("Shares a flat with Zebedee.", "I share a flat with him", 2, first=1),
            change("Is a nurse.", "I am a nurse", 3),
        )
    ]
    await speak(memory, "zed", "Call me Zebedee")
    await speak(memory, "ana", "I share a flat with him")
    await speak(memory, "bob", "I am a nurse")
    with ScriptedLLM(replies, default=as_json()) as llm:
        await start_worker(**with_llm(llm))
        await memory.flush("g", until="profiled")
        assert await notes_of(memory, "ana") == ["Shares a flat with Zebedee."]

        await memory.delete_user("zed")
        assert (await notes_of(memory, "ana"), await notes_of(memory, "bob")) == ([], ["Is a nurse."])
        assert b"Zebedee" not in everything_stored(raw_redis, raw_mongo)

        await memory.delete("g")
        assert await notes_of(memory, "bob") == []
        assert raw_mongo.note_sources.count_documents({}) == 0


async def test_a_reading_that_was_under_way_brings_no_deleted_speaker_back(
    memory, start_worker, raw_redis, raw_mongo
):
    asking, deleted = threading.Event(), threading.Event()

    def slowly(body):
        asking.set()
        deleted.wait(30)
        return noting_facts(body)

    await speak(memory, "zelda", "I collect rhodium")
    await speak(memory, "bob", "I collect cadmium")
    with ScriptedLLM(slowly) as llm:
        await start_worker(**with_llm(llm), idle_after=0.01)
        await eventually(asking.is_set)
        await memory.delete_user("zelda")
        deleted.set()
        await memory.flush("g", until="profiled")

    assert await notes_of(memory, "bob") == ["I collect cadmium"]
    stored = everything_stored(raw_redis, raw_mongo)
    assert b"rhodium" not in stored
    assert b"zelda" not in stored


@pytest.mark.parametrize(
    "how",
    ["call", *(pytest.param(each, marks=pytest.mark.system) for each in ("in the group", "in private"))],
)
async def test_forgetting_covers_the_asker_and_leaves_the_others(connect, start_worker, how):
    def model(body):
        if "Forget my diabetes" not in asked(body):
            return noting_facts(body)
        ids = re.findall(r"^(\w\d+) (?:ana: )?I have diabetes", asked(body), re.MULTILINE)
        return as_json({"op": "forget", "ids": ids, "text": "diabetes", "quote": "Forget my diabetes"})

    memory = await connect(policy=FOLDING)
    with ScriptedLLM(model) as llm:
        await start_worker(**with_llm(llm))
        await speak(memory, "ana", "I have diabetes since Easter")
        await speak(memory, "bob", "I have diabetes since Christmas")
        await say(memory, rounds(3, 2), "g", "profiled")
        if how == "call":
            covered = await memory.forget("diabetes", user_id="ana")
            assert [(each.session_id, each.speaker_id) for each in covered.messages] == [("g", "ana")]
        elif how == "in private":
            await say(memory, [user("Forget my diabetes")], "own", "profiled", user_id="ana")
        else:
            await speak(memory, "ana", "Forget my diabetes")
        await say(memory, rounds(3, 2, start=3), "g", "profiled")

    found = await reachable(memory, "g", "ana", "Who has diabetes?")
    assert "Easter" not in found
    assert "bob: I have diabetes since Christmas" in await texts(memory, session_id="g")
    assert "#2 bob: I have diabetes" in found
    assert await notes_of(memory, "ana", history=True) == []
    assert await notes_of(memory, "bob") == ["I have diabetes since Christmas"]


@pytest.mark.system
async def test_with_no_llm_a_request_to_forget_hides_only_the_askers_and_can_be_undone(connect, worker):
    memory = await connect(policy=FOLDING)
    for speaker in ("ana", "bob"):
        await speak(memory, speaker, "I am allergic to peanuts.")
    await say(memory, rounds(3, 2), "g", "profiled")
    await speak(memory, "ana", "Please forget that I am allergic to peanuts.")
    await say(memory, rounds(3, 2, start=3), "g", "profiled")

    async def allergic():
        in_group = [each[:3] for each in await texts(memory, session_id="g") if "peanuts" in each]
        return sorted(in_group), [name for name in ("ana", "bob") if await notes_of(memory, name)]

    assert await allergic() == (["bob"], ["bob"])
    await memory.unforget(user_id="bob")
    assert await allergic() == (["bob"], ["bob"])
    await memory.unforget(user_id="ana")
    assert await allergic() == (["ana", "bob"], ["ana", "bob"])


@pytest.mark.parametrize("home", [{"user_id": "ana"}, {"session_id": "g"}])
async def test_removing_a_note_takes_its_copy_and_not_anothers_in_the_same_words(connect, worker, home):
    memory = await connect(policy=FOLDING)
    for speaker in ("ana", "bob"):
        await speak(memory, speaker, "I am allergic to peanuts.")
    await say(memory, rounds(3, 2), "g", "profiled")

    note = next(note for note in await memory.notes(**home) if note.speaker_id == "ana")
    assert await memory.remove_note(note.id, **home)

    in_group = [each for each in await texts(memory, session_id="g") if "peanuts" in each]
    assert in_group == ["bob: I am allergic to peanuts"]
    assert (await notes_of(memory, "ana"), len(await notes_of(memory, "bob"))) == ([], 1)


@pytest.mark.system
async def test_a_speaker_is_answered_from_redis_while_mongodb_is_down(connect, worker, mongo_server):
    memory = await connect(policy=FOLDING)
    await speak(memory, "ana", "I am allergic to peanuts.")
    await say(memory, rounds(3), "g", "profiled")
    await worker.stopped()
    plain = await memory.context("g")
    mongo_server.kill()

    context = await memory.context("g", speaker_id="ana")

    assert (context.messages, context.degraded) == (plain.messages, ["mongodb_unavailable"])

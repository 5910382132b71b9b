"""A fact that ends in one session has ended in the others, and a model's forget takes what it means."""

import re

import pytest

from memory_store import Policy
from tests.notes.helpers import as_json, asked, reply, say, texts, with_llm
from tests.support.chat import assistant, rounds, user
from tests.support.llm import ScriptedLLM, refusal
from tests.user_memory.test_forget import ANA, reachable


@pytest.fixture
async def memory(connect):
    return await connect(policy=Policy(max_rounds=3, keep_rounds=1))


@pytest.fixture
async def tell(memory, start_worker):
    """The user says something, and the model replies with these changes. Their `ids` are texts of notes."""
    with ScriptedLLM() as llm:
        await start_worker(**with_llm(llm))

        async def tell(session_id, words, *changes, folded=False, **options):
            def model(body):
                handles = {
                    text: name for name, text in re.findall(r"(?m)^(\w+) (?:\(.*?\) )?(.*)", asked(body))
                }
                return as_json(
                    *(
                        {
                            "about": "user",
                            "quote": words,
                            **each,
                            "ids": [handles[n] for n in each.get("ids", ()) if n in handles],
                        }
                        for each in changes * (words in asked(body))
                    )
                )

            llm.default = model
            messages = [user(words), assistant("Noted."), *rounds(3 * folded)]
            if folded:
                await say(memory, messages, session_id, **ANA, **options)
                return await memory.flush(session_id, until="profiled")
            return await say(memory, messages, session_id, "profiled", **ANA, **options)

        yield tell


def add(text, **fields):
    return {"op": "add", "text": text, **fields}


SEATTLE = "I live in Seattle.", add("Lives in Seattle")
AUSTIN = "We moved to Austin.", {"op": "replace", "ids": ["Lives in Seattle"], "text": "Lives in Austin"}


async def opening(memory, session_id, **options):
    return (await memory.context(session_id, **ANA, **options)).summary or ""


async def test_an_old_session_stops_showing_what_another_has_replaced(memory, tell):
    await tell("a", *SEATTLE, folded=True)
    await tell("again", "Seattle is home.", add("Lives in Seattle"))
    assert "Lives in Seattle" in await opening(memory, "a")
    await tell("b", *AUSTIN)
    await memory.flush("a", until="profiled")
    assert re.findall(r"Lives in (\w+)", await opening(memory, "a")) == ["Austin"]
    found = await memory.tools("a", **ANA).run("search_memory", {"query": "Seattle"})
    assert all("no longer true" in line for line in re.findall(".*Lives in Seattle", found) or [""])
    past = await memory.context("new", query="Where did I live before Austin?", **ANA)
    assert re.search(r"until \S+, no longer true\] Lives in Seattle", str(past.messages))


@pytest.mark.system
async def test_a_shared_note_ends_for_the_agent_that_was_told_so(memory, tell):
    coach = {"agent_id": "coach"}
    await tell("a", *SEATTLE)
    await tell("a2", "I am vegan.", add("Is vegan", key="diet"))
    await tell("b", *AUSTIN, **coach)
    await tell("c", "I eat meat again.", {"op": "close", "ids": ["Is vegan"]}, **coach)
    assert await texts(memory, **ANA) == ["Lives in Seattle", "Is vegan"]
    assert (await texts(memory, **ANA, **coach), await memory.profile(**ANA, **coach)) == (
        ["Lives in Austin"],
        {},
    )
    assert re.findall("Seattle|Austin|vegan", await opening(memory, "new", **coach)) == ["Austin"]
    past = await memory.tools(**ANA, **coach).run("search_memory", {"query": "Austin"})
    assert "no longer true] Lives in Seattle" in past

    await memory.delete("c")
    await memory.delete("a")
    assert await texts(memory, **ANA, **coach, history=True) == ["Is vegan", "Lives in Austin"]


@pytest.mark.system
async def test_an_erasure_takes_an_agents_note_that_has_words_from_a_shared_session(memory, tell, raw_mongo):
    await tell("a", "My dog is called Biscuit.", add("Has a dog, Biscuit"))
    await tell("b", "She has gone deaf.", add("Biscuit is deaf"), agent_id="vet")
    await tell("c", "Nothing more to add about that.")  # from here on the model notes nothing
    await memory.delete("a")
    await memory.flush("b", until="profiled")
    assert "Biscuit" not in str([*raw_mongo.users.find(), *raw_mongo.sessions.find()])


@pytest.mark.system
async def test_a_forget_takes_the_past_from_sessions_and_recall(memory, tell):
    await tell("a", *SEATTLE, folded=True)
    await tell("b", *AUSTIN)
    await tell("c", "Drop my whereabouts.", {"op": "forget", "ids": ["Lives in Austin", "Lives in Seattle"]})
    assert not re.findall("Seattle|Austin", await reachable(memory, "Do I live in Seattle?", "a", "b"))


@pytest.mark.system
async def test_the_past_is_only_hidden_if_the_model_could_not_be_asked_about_it(memory, start_worker):
    moved = {"op": "replace", "ids": ["u1"], "text": "Lives in Austin"}
    replies = [reply("Lives in Seattle"), reply(moved), reply({"op": "forget", "ids": ["u1"]})]
    with ScriptedLLM(replies, default=refusal()) as llm:
        await start_worker(**with_llm(llm))
        for name, words in zip("abc", (SEATTLE[0], AUSTIN[0], "Drop my whereabouts."), strict=True):
            await say(memory, [user(words), assistant("Noted.")], name, "profiled", **ANA)
    assert await texts(memory, **ANA, history=True) == []
    await memory.unforget(**ANA)
    assert await texts(memory, **ANA, history=True) == ["Lives in Seattle"]


@pytest.mark.system
async def test_forget_from_code_takes_the_past_too(memory, tell):
    await tell("a", *SEATTLE, folded=True)
    await tell("b", *AUSTIN)
    await memory.forget("Austin", **ANA)
    assert not re.findall("Seattle|Austin", await reachable(memory, "Do I live in Seattle?", "a", "b"))


@pytest.mark.system
async def test_a_forget_leaves_what_the_model_left_and_only_hides_what_it_never_saw(memory, tell):
    await tell("a", "My son is allergic to peanuts.", add("Son is allergic to peanuts"))
    await tell("a2", "Peanuts make me ill.", add("Is allergic to peanuts"))
    await tell("b", "Please keep my bees out of this.", add("Keeps wild bees"))
    await tell("c", "Write on wild bees.", add("Wants an essay on wild bees", about="session"), folded=True)
    await tell("d", "Drop those two.", {"op": "forget", "ids": ["Is allergic to peanuts", "Keeps wild bees"]})
    assert await texts(memory, **ANA, history=True) == ["Son is allergic to peanuts"]
    assert "essay" not in str(await texts(memory, session_id="c", history=True))
    await memory.unforget(**ANA)
    assert "essay" in str(await texts(memory, session_id="c"))
    assert await texts(memory, **ANA, history=True) == ["Son is allergic to peanuts"]


async def test_a_fact_of_two_letters_is_withheld(memory, tell):
    await tell("a", "I have MS.", add("Has MS"))
    await tell("b", "Drop my illness.", {"op": "forget", "ids": ["Has MS"]})
    assert "MS" not in await reachable(memory, "Do I have MS?", "a")


async def test_what_is_said_again_in_the_same_append_as_the_request_is_recalled(memory, start_worker):
    forget = {"op": "forget", "text": "Elmhurst", "quote": "Drop my street"}
    with ScriptedLLM(default=as_json(forget)) as llm:
        await start_worker(**with_llm(llm))
        said = ["I am on Elmhurst Lane.", "Drop my street.", "Do keep Elmhurst Lane."]
        await say(
            memory,
            [each for words in said for each in (user(words), assistant("Ok."))],
            "a",
            "profiled",
            **ANA,
        )
    assert [hit.seq for hit in await memory.search("Elmhurst", **ANA)] == [5]

"""`remove_note` takes every copy of the note that it names, and no other note."""

import pytest

from memory_store import Policy
from tests.notes.helpers import DAY, asked, reply, say, texts, with_llm
from tests.support.chat import assistant, rounds, user
from tests.support.llm import ScriptedLLM

FOLDING = Policy(max_rounds=2, keep_rounds=1)
PAIRS = [
    ("My son is allergic to peanuts", "I'm allergic to peanuts"),
    ("I'm allergic to peanuts and shellfish", "I'm allergic to peanuts"),
    ("My wife works at the hospital", "I work at the hospital"),
    ("I work in Leeds", "I live in Leeds"),
    ("I love tea cakes", "I love tea"),
    ("我儿子对花生过敏", "我对花生过敏"),
]


@pytest.fixture
async def memory(connect):
    return await connect(policy=FOLDING)


async def tell(memory, session_id, *said, **options):
    """The messages are folded, and read for the user's notes."""
    messages = [*map(user, said), assistant("Noted."), *rounds(3)]
    return await say(memory, messages, session_id, "profiled", **{"user_id": "u", **options})


async def remove(memory, ending, **whose):
    notes = await memory.notes(**whose)
    (note,) = [note for note in notes if note.text.endswith(ending) and note.section == "goals"]
    assert await memory.remove_note(note.id, **whose)


async def everything(memory, *sessions, agent_id=None):
    """All the notes of the user and of these sessions, and the memory that each context shows."""
    found = await texts(memory, user_id="u", agent_id=agent_id, history=True)
    for name in sessions:
        found += await texts(memory, session_id=name, history=True)
        found.append((await memory.context(name, user_id="u", agent_id=agent_id)).summary or "")
    return "\n".join(found)


@pytest.mark.system
@pytest.mark.parametrize(
    "whose", [{"user_id": "u"}, pytest.param({"session_id": "a"}, marks=pytest.mark.system)]
)
@pytest.mark.parametrize("in_one_message", [False, pytest.param(True, marks=pytest.mark.system)])
async def test_a_note_that_shares_words_stays(memory, worker, whose, in_one_message):
    for kept, removed in PAIRS:
        said = [f"{kept}.\n{removed}."] if in_one_message else [kept, removed]
        ids = (await tell(memory, "a", "I am vegan.", *said)).ids
        await remove(memory, removed, **whose)
        for _ in ("at once", "and when the messages are read again"):
            for record in ({"user_id": "u"}, {"session_id": "a"}):
                found = await texts(memory, **record)
                assert [any(text.endswith(each) for text in found) for each in (kept, removed)] == [
                    True,
                    False,
                ]
            await memory.delete_messages("a", ids[:1])
            await memory.flush("a", until="profiled")
        await memory.delete_user("u")


@pytest.mark.system
@pytest.mark.parametrize("whose", [{"user_id": "u"}, {"session_id": "a"}, {"session_id": "fork"}])
async def test_every_copy_goes(memory, worker, whose):
    await tell(memory, "a", "I'm allergic to peanuts.", "I live in Leeds.")
    await tell(memory, "b", "I'm allergic to peanuts, what can I cook?")
    await tell(memory, "doctor's", "I'm allergic to peanuts!", agent_id="doctor")
    await memory.fork("a", "fork")
    await tell(memory, "stranger's", "I'm allergic to peanuts.", user_id="other")
    for name in ("a", "b", "doctor's", "fork"):
        assert "peanuts" in str(await texts(memory, session_id=name))

    await remove(memory, "peanuts", **whose)
    left = await everything(memory, "a", "b", "fork", "new")
    left += await everything(memory, "doctor's", "doctor's next", agent_id="doctor")
    assert ("peanuts" in left, "Leeds" in left) == (False, True)
    assert "peanuts" in str(await texts(memory, user_id="other"))


@pytest.mark.system
async def test_forks_with_no_owner_lose_their_copies(memory, worker):
    await tell(memory, "a", "I'm allergic to peanuts.", user_id=None)
    await tell(memory, "unrelated", "I'm allergic to peanuts.", user_id=None)
    added = await memory.add_note("Wants a call.", session_id="a")
    await memory.fork("a", "b")
    await memory.fork("a", "c")
    await remove(memory, "peanuts", session_id="b")
    await memory.remove_note(added.id, session_id="c")
    found = [str(await texts(memory, session_id=name)) for name in ("a", "b", "c", "unrelated")]
    assert ["peanuts" in each or "a call" in each for each in found] == [False, False, False, True]


@pytest.mark.system
async def test_a_mention_that_was_not_yet_read_stays_away_and_a_later_one_returns(memory, worker):
    await tell(memory, "a", "I'm allergic to peanuts.", at=DAY)
    await memory.append("b", [user("I'm allergic to peanuts.")], user_id="u")
    await remove(memory, "peanuts", user_id="u")
    await tell(memory, "b", "Hello.")
    assert "peanuts" not in await everything(memory, "a", "b", "new")
    await tell(memory, "b", "I'm allergic to peanuts.")
    assert await texts(memory, user_id="u") == ["user: I'm allergic to peanuts"]


async def test_a_value_goes_with_the_statement_that_spells_it(memory, worker):
    await tell(memory, "a", "My phone number is 555-123-4567.", "Where is order A-12345?")
    await remove(memory, "4567", user_id="u")
    left = await everything(memory, "a", "new")
    assert ("4567" in left, "A-12345" in left) == (False, True)


async def test_the_same_answer_to_another_question_stays(memory, worker):
    for name, question in (("a", "What are you allergic to?"), ("b", "What is your favourite snack?")):
        await say(memory, [assistant(question), user("Peanuts"), *rounds(3)], name, "profiled", user_id="u")
    await remove(memory, 'allergic to?") Peanuts', user_id="u")
    left = await everything(memory, "a", "b")
    assert ("allergic" in left, 'snack?") Peanuts' in left) == (False, True)


async def test_an_agents_tool_leaves_what_only_another_agent_was_told(memory, worker):
    for agent in ("doctor", "coach"):
        await tell(memory, agent, "I'm allergic to peanuts.", agent_id=agent)
    (note,) = await memory.notes(user_id="u", agent_id="coach")
    await memory.tools("coach", write=True).run("forget", {"note_id": note.id})
    assert "peanuts" not in await everything(memory, "coach", agent_id="coach")
    assert "peanuts" in str(await texts(memory, user_id="u", agent_id="doctor"))


@pytest.mark.parametrize(
    "said",
    ["My son is allergic to peanuts. I'm allergic to peanuts.", "My son and I are allergic to peanuts."],
)
async def test_an_llms_copy_goes_and_its_neighbour_stays(memory, start_worker, said):
    answer = reply("Son is allergic to peanuts", "Allergic to peanuts")
    with ScriptedLLM(answer) as llm:
        await start_worker(**with_llm(llm))
        await tell(memory, "a", said)
        notes = await memory.notes(user_id="u")
        await memory.remove_note(notes[1].id, user_id="u")
        left = [*await texts(memory, user_id="u"), *await texts(memory, session_id="a")]
    assert left == ["Son is allergic to peanuts"] * 2


async def test_the_llm_is_not_shown_the_sentence_of_a_removed_note(connect, start_worker):
    memory = await connect()
    noted = {"op": "add", "text": "Has a peanut allergy", "quote": "I'm allergic to peanuts"}
    with ScriptedLLM([reply(noted)], default=reply()) as llm:
        await start_worker(**with_llm(llm))
        said = [user("My son is allergic to peanuts. I'm allergic to peanuts."), user("I like tea.")]
        ids = (await say(memory, said, "a", "profiled", user_id="u")).ids
        await remove(memory, "allergy", user_id="u")
        await memory.delete_messages("a", ids[1:])
        await memory.flush("a", until="profiled")
        later = "\n".join(asked(request.body) for request in llm.requests[1:])
    assert ("My son is allergic" in later, "I'm allergic" in later) == (True, False)


async def test_the_sentence_of_a_note_in_an_llms_own_words_is_not_recalled(memory, start_worker):
    noted = {"op": "add", "text": "Has a severe peanut allergy", "quote": "I'm allergic to peanuts"}
    with ScriptedLLM([reply(noted)], default=reply()) as llm:
        await start_worker(**with_llm(llm))
        await say(memory, [user("I'm allergic to peanuts.")], "a", "profiled", user_id="u")
        await remove(memory, "allergy", user_id="u")
    context = await memory.context("new", user_id="u", query="Am I allergic to anything?")
    assert "allergic to peanuts" not in str(context.messages)


async def test_recall_does_not_bring_a_removed_fact_back(memory, worker):
    await tell(memory, "a", "I'm allergic to peanuts.", "I live in Leeds. My locker is by the lift.")

    async def sent_for(query):
        return str((await memory.context("new", user_id="u", query=query)).messages)

    for ending in ("peanuts", "Leeds"):
        (note,) = [note for note in await memory.notes(user_id="u") if ending in note.text]
        await memory.remove_note(note.id, user_id="u")
    for query in ("Suggest a snack for my trip", "Am I allergic to anything?", "Where do I live?"):
        found = await sent_for(query)
        assert "peanuts" not in found
        assert "Leeds" not in found
    assert "by the lift" in await sent_for("Where is my locker?")
    assert await memory.search("peanuts", user_id="u")
    await memory.append("b", [user("Listen. I'm allergic to peanuts.")], user_id="u")
    assert "peanuts" in await sent_for("Am I allergic to anything?")

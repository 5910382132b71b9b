"""Forgetting on request, and what the model sees of other notes, on real stores."""

import re

import pytest

from memory_store import Policy
from tests.notes.helpers import asked, reply, say, texts, with_llm
from tests.support.chat import assistant, rounds, user
from tests.support.llm import ScriptedLLM
from tests.support.stores import everything_stored

FOLDING = Policy(max_rounds=2, keep_rounds=1)
TOLD = [
    user("I live in Leeds. My order is A-12345."),
    user("I have diabetes, and my prescription is RX-88123."),
    assistant("Noted."),
]
REQUEST = [user("Forget everything about my health."), assistant("I won't mention your diabetes.")]


def model(body):
    """Words a fact differently each time, and forgets the notes that it may change."""
    notes, _, messages = asked(body).partition("</notes>")
    before, request, _ = messages.partition("Forget everything")
    changes = ["Lives in Leeds"] * ("Leeds" in before)
    if request and (ids := re.findall(r"(?m)^([nu]\d+) .*diabetes", notes)):
        changes.append({"op": "forget", "ids": ids})
    elif "diabetes" in before:
        changes.append("Is unwell with diabetes" if request else "Has diabetes")
    return reply(*changes)


async def remembered(memory, *sessions):
    notes = [await texts(memory, session_id=name, history=True) for name in sessions]
    return str([notes, await texts(memory, user_id="u", history=True)])


@pytest.mark.system
@pytest.mark.parametrize("folded", ["before", "after"])
async def test_what_is_forgotten_leaves_every_record_and_stays_away(memory, start_worker, folded):
    with ScriptedLLM(model) as llm:
        await start_worker(**with_llm(llm))
        if folded == "before":
            await memory.configure("a", FOLDING)
        ids = (await say(memory, [*TOLD, *rounds(3)], "a", "profiled", user_id="u")).ids
        assert "diabetes" in (await memory.context("b", user_id="u")).summary
        assert ("RX-88123" in await remembered(memory, "a")) == (folded == "before")
        await say(memory, REQUEST, "a", "profiled")
        assert "diabetes" not in (await memory.context("b", user_id="u")).summary
        assert not re.search("diabetes|RX-88123", await remembered(memory, "a"))

        await memory.configure("a", FOLDING)
        await say(memory, rounds(3), "a", "profiled")
        await memory.delete_messages("a", [ids[2]])
        await memory.flush("a", until="profiled")
        kept = await remembered(memory, "a")
        assert not re.search("diabetes|RX-88123", kept)
        assert ("Leeds" in kept, "A-12345" in kept) == (True, True)

        await say(memory, [user("You may know that I have diabetes.")], "b", "profiled", user_id="u")
        assert "Has diabetes" in await texts(memory, user_id="u")


@pytest.mark.system
async def test_a_fold_that_sees_the_request_first_reaches_the_user_and_the_other_session(
    connect, start_worker
):
    memory = await connect(policy=FOLDING)

    def answer(body):
        if "Forget everything" not in asked(body):
            return reply(*["Lives in Leeds and has diabetes"] * ("I have diabetes" in asked(body)))
        ids = re.findall(r"(?m)^(u\d+) .*diabetes", asked(body))
        return reply({"op": "forget", "ids": ids, "text": "diabetes"}, "Lives in Leeds")

    with ScriptedLLM(answer) as llm:
        await start_worker(**with_llm(llm))
        await say(memory, [*TOLD, *rounds(3)], "a", "profiled", user_id="u")
        await say(memory, [*REQUEST, *rounds(3)], "b", "profiled", user_id="u")
    assert not re.search("diabetes|RX-88123", await remembered(memory, "a", "b"))
    assert "Lives in Leeds" in await texts(memory, user_id="u")


async def test_a_sessions_note_does_not_carry_a_users_note_past_its_erasure(
    connect, start_worker, raw_redis, raw_mongo
):
    memory = await connect(policy=FOLDING)

    def answer(body):
        if "I drink tea" not in asked(body):
            return reply(*["Lives in Zanzibar"] * ("I live in" in asked(body)))
        text = "Drinks tea in Zanzibar" if "Zanzibar" in asked(body) else "Drinks tea"
        return reply({"op": "add", "section": "done", "text": text}, summary=text)

    with ScriptedLLM(answer) as llm:
        await start_worker(**with_llm(llm))
        await say(memory, [user("I live in Zanzibar.")], "a", "profiled", user_id="u")
        await memory.add_note("Prefers email.", user_id="u")
        await say(memory, [user("I drink tea."), *rounds(3)], "b", "profiled", user_id="u")
        first = asked(llm.requests[1].body)
        assert re.search(r"(?s)\np1 [^\n]*Prefers email.*\nu1 [^\n]*Zanzibar", first)
        assert "Drinks tea in Zanzibar" in await texts(memory, session_id="b")
        await memory.delete("a")
        assert b"Zanzibar" not in everything_stored(raw_redis, raw_mongo)
        await memory.flush("b", until="profiled")
        assert "Drinks tea" in await texts(memory, session_id="b")


@pytest.mark.parametrize(
    "change",
    [
        {"op": "replace", "ids": ["n1"], "text": "Phone: 555-987-6543"},
        {"op": "close", "ids": ["v1"]},
        {"op": "close", "ids": ["555-123-4567"]},
    ],
)
async def test_an_outdated_value_ends_though_the_correction_repeats_it(connect, start_worker, change):
    memory = await connect(policy=FOLDING)
    with ScriptedLLM([reply("Phone: 555-123-4567")], default=reply()) as llm:
        await start_worker(**with_llm(llm))
        await say(memory, [user("My phone is 555-123-4567."), *rounds(3)])
        llm.default = lambda body: reply(*[change] * ("987" in asked(body)))
        await say(memory, [user("My phone is 555-987-6543 now, not 555-123-4567."), *rounds(3)])
    values = [note.text for note in await memory.notes(session_id="s") if note.section == "values"]
    assert ("555-987-6543" in str(values), "555-123-4567" in str(values)) == (True, False)


async def test_key_words_keep_out_what_is_told_and_forgotten_in_one_batch(connect, start_worker):
    memory = await connect(policy=FOLDING)
    forget = {"op": "forget", "text": "diabetes, prescription"}
    with ScriptedLLM(
        [reply("Lives in Leeds", "Asked to forget the diabetes", forget)], default=reply()
    ) as llm:
        await start_worker(**with_llm(llm))
        await say(memory, [*TOLD, *REQUEST, *rounds(3)], importance=2)
    kept = await remembered(memory, "s")
    assert not re.search("diabetes|RX-88123", kept)
    assert ("Lives in Leeds" in kept, "A-12345" in kept, len(llm.requests)) == (True, True, 1)


@pytest.mark.parametrize("op", ["close", "replace"])
async def test_only_a_forget_forgets(memory, start_worker, op):
    ending = {"op": op, "ids": ["u1"], "text": "Keeps contacts"}
    replies = [reply("Keeps contacts in Salesforce"), reply(ending, "Moved from Salesforce to HubSpot")]
    with ScriptedLLM(replies, default=reply()) as llm:
        await start_worker(**with_llm(llm))
        for text in (
            "We keep contacts in Salesforce.",
            "We're on HubSpot now. How do I delete the duplicate records?",
        ):
            await say(memory, [user(text)], "a", "profiled", user_id="u")
    statuses = {note.text: note.status for note in await memory.notes(user_id="u", history=True)}
    assert statuses["Keeps contacts in Salesforce"] == op + "d"
    assert statuses["Moved from Salesforce to HubSpot"] == "current"

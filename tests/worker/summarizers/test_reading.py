"""One reading for the session's notes, the user's and the summary, on real stores."""

import asyncio
import random
import re
from collections import Counter

import pytest

from memory_store import Policy
from tests.notes.helpers import as_json, asked, reply, say, shown, texts, with_llm
from tests.support.chat import assistant, rounds, user
from tests.support.llm import ScriptedLLM
from tests.support.seeds import seeds
from tests.support.stores import everything_stored

FOLDING = Policy(max_rounds=3, keep_rounds=1)


def model(body):
    """Notes each pet for the user and each decision for the session, and lists them all in its summary."""
    notes, _, messages = asked(body).partition("</notes>")
    changes = [
        {"op": "add", "about": "user", "text": f"Keeps {pet}", "quote": f"I keep {pet}"}
        for pet in re.findall(r"I keep (\w+)", messages)
        if f"Keeps {pet}" not in notes
    ]
    for tool in re.findall(r"Use (\w+)", messages):
        ids = re.findall(r"(?m)^(n\d+) Chose", notes)
        changes.append(
            {"op": "replace", "ids": ids, "section": "done", "text": f"Chose {tool}", "quote": f"Use {tool}"}
        )
    topics = re.findall(r"Topic (\w+)\.", notes) + re.findall(r"(?:I keep|Use) (\w+)", messages)
    return as_json(*changes, summary=" ".join(f"Topic {topic}." for topic in topics))


@pytest.fixture
async def llm(start_worker):
    with ScriptedLLM(model) as server:
        await start_worker(**with_llm(server))
        yield server


def sent(llm):
    return Counter(seq for request in llm.requests for seq in shown(request.body))


def turn(text):
    return [user(text), assistant("Noted.")]


async def tell(memory, session_id, text, **options):
    return await say(memory, turn(text), session_id, "profiled", user_id="u", **options)


async def summaries(memory):
    return {each.session_id: each.summary for each in (await memory.sessions()).items}


async def opening(memory, session_id="new", **options):
    context = await memory.context(session_id, user_id="u", **options)
    assert not context.degraded
    return context.summary


async def test_one_call_gives_both_kinds_of_notes_and_the_summary(connect, llm):
    memory = await connect(policy=FOLDING)
    await say(memory, [*turn("I keep otters. Use Redis."), *rounds(3)], "a", user_id="u")
    assert len(llm.requests) == 1
    assert await texts(memory, session_id="a") == ["Keeps otters", "Chose Redis"]
    assert [(n.text, n.quote) for n in await memory.notes(user_id="u")] == [("Keeps otters", "I keep otters")]
    assert await summaries(memory) == {"a": "Topic otters. Topic Redis."}
    assert (await opening(memory, "a")).count("otters") == 1
    assert re.search(r"latest sessions:\n.*\n- Topic otters. Topic Redis.\n</memory>", await opening(memory))


async def test_an_idle_reading_leaves_the_context_alone_and_spares_the_fold_its_call(connect, llm):
    memory = await connect(policy=FOLDING)
    await say(memory, [*turn("Use Redis."), *rounds(3)], "a", user_id="u")
    await say(memory, [*turn("Use Postgres."), *turn("I keep otters.")], "a")
    before = await memory.context("a")
    await memory.flush("a", until="profiled")
    assert (await memory.context("a")).messages == before.messages
    assert ("Chose Redis" in before.summary, await texts(memory, user_id="u")) == (True, ["Keeps otters"])

    calls = len(llm.requests)
    await say(memory, rounds(1), "a")
    assert sorted(await texts(memory, session_id="a")) == ["Chose Postgres", "Keeps otters"]
    assert (len(llm.requests), set(sent(llm).values())) == (calls, {1})


async def test_a_note_waits_until_its_own_message_is_folded(connect, llm):
    memory = await connect(policy=Policy(max_rounds=4, keep_rounds=3))
    await say(
        memory, [*turn("I keep otters."), *rounds(2), *turn("Use Redis.")], "a", "profiled", user_id="u"
    )
    await say(memory, rounds(1), "a")
    assert (await texts(memory, session_id="a"), len(llm.requests)) == (["Keeps otters"], 1)


@pytest.mark.system
@pytest.mark.parametrize("seed", seeds(10, quick=1))
async def test_each_message_is_sent_once_however_folds_and_idle_readings_fall(connect, start_worker, seed):
    rng, memory = random.Random(seed), await connect(policy=FOLDING)
    with ScriptedLLM(model, delay=0.02) as llm:
        for _ in range(2):
            await start_worker(**with_llm(llm, idle_after=0.02))
        for _ in range(8):
            await memory.append("a", rounds(rng.randint(1, 4)), user_id="u")
            await asyncio.sleep(rng.choice([0, 0.03, 0.2]))
        await memory.flush("a", until="profiled")
    assert sent(llm) == Counter(range(1, (await memory.stats("a")).messages + 1))


async def test_a_trivial_tail_costs_no_call_and_is_read_with_what_follows(memory, llm):
    await tell(memory, "a", "I keep otters.")
    await say(memory, [user("Thanks, bye!"), assistant("You're welcome!")], "a", "profiled")
    assert len(llm.requests) == 1
    await say(memory, [user("我怀孕了")], "a", "profiled")
    assert shown(llm.requests[1].body) == [3, 4, 5]


async def test_a_session_with_no_owner_is_summarized_when_that_is_asked_for(memory, llm):
    await say(memory, turn("Use Redis."))
    assert not llm.requests
    await memory.flush("s", until="profiled")
    assert await summaries(memory) == {"s": "Topic Redis."}


@pytest.mark.system
async def test_an_erasure_takes_the_summary_back_and_the_rest_is_read_again(
    connect, llm, raw_redis, raw_mongo
):
    memory = await connect(policy=Policy(max_rounds=4, keep_rounds=1))
    await tell(memory, "a", "Use Redis.")
    ids = (await say(memory, [*turn("I keep zebras."), *turn("I keep otters.")], "a", "profiled")).ids
    assert "zebras" in await opening(memory)
    await memory.delete_messages("a", ids[:1])
    assert b"zebras" not in everything_stored(raw_redis, raw_mongo)
    assert await summaries(memory) == {"a": "Topic Redis."}

    await memory.flush("a", until="profiled")
    assert "- Topic Redis. Topic otters." in await opening(memory, "newer")
    assert (sent(llm)[1], await texts(memory, user_id="u")) == (1, ["Keeps otters"])
    await say(memory, rounds(3), "a")
    assert await texts(memory, session_id="a") == ["Chose Redis", "Keeps otters"]


async def test_a_summary_stays_with_its_agent(memory, llm):
    await tell(memory, "a", "Use Redis.", agent_id="coder")
    assert "Redis" in await opening(memory, "b", agent_id="coder")
    assert (await opening(memory, "c", agent_id="chef"), await opening(memory, "d")) == ("", "")


async def test_what_was_said_in_private_reaches_no_shared_note_or_summary(memory, llm):
    await memory.configure("a", Policy(user_memory="off"))
    await tell(memory, "a", "I keep zebras.")
    await memory.configure("a", Policy(user_memory="read_write"))
    await tell(memory, "a", "I keep otters.")
    assert "zebras" not in asked(llm.requests[-1].body)
    assert re.findall("zebras|otters", await opening(memory)) == ["otters"] * 2


@pytest.mark.system
async def test_removing_a_note_takes_the_summaries_that_cover_its_message(memory, llm):
    await tell(memory, "a", "I keep zebras.")
    await memory.remove_note((await memory.notes(user_id="u"))[0].id, user_id="u")
    await tell(memory, "a", "I keep otters.")
    assert "zebras" not in str([await opening(memory), await summaries(memory)])


@pytest.mark.system
@pytest.mark.parametrize(
    ("told", "street", "request_"),
    [
        ("I live at 12 Elm Street.", "Elm Street", "Delete my address"),
        ("我住在田林路140号。", "田林路", "把我的地址删了"),
        ("Vivo en la calle Sueca 41.", "calle Sueca", "Borra mi dirección"),
    ],
)
async def test_the_model_decides_in_any_language_what_is_forgotten(memory, llm, told, street, request_):
    llm.replies += [
        reply(told, summary=told),
        as_json({"op": "forget", "ids": ["u1"], "text": street, "quote": request_}, summary=f"Done. {told}"),
    ]
    await tell(memory, "a", told)
    await tell(memory, "b", request_)
    await memory.configure("a", FOLDING)
    await say(memory, rounds(4), "a")
    notes = [await memory.notes(**whose, history=True) for whose in ({"user_id": "u"}, {"session_id": "a"})]
    assert street not in str([notes, await summaries(memory), await opening(memory)])
    assert (await summaries(memory))["b"] == "Done."


async def test_the_words_of_a_forget_reach_a_note_whose_id_the_model_left_out(memory, llm):
    await tell(memory, "a", "I keep zebras. I keep otters.")
    llm.replies.append(as_json({"op": "forget", "text": "zebras", "quote": "Drop the striped ones"}))
    await tell(memory, "b", "Drop the striped ones from your records.")
    assert await texts(memory, user_id="u", history=True) == ["Keeps otters"]


@pytest.mark.parametrize("names_it", [True, False], ids=["by its id", "by its words"])
async def test_a_batch_that_is_read_again_brings_back_no_note_that_it_forgets(connect, llm, names_it):
    def forgetting(body):
        ids = re.findall(r"(?m)^(u\d+) Keeps zebras", asked(body)) if names_it else []
        return as_json({"op": "forget", "ids": ids, "text": "zebras", "quote": "Drop the striped ones"})

    memory = await connect(policy=Policy(max_rounds=5, keep_rounds=1))
    llm.replies.append(
        as_json(
            {"op": "add", "about": "user", "text": "Keeps zebras", "quote": "I keep zebras"},
            {"op": "add", "about": "user", "text": "Keeps otters", "quote": "I keep zebras and otters"},
        )
    )
    talk = [*turn("I keep zebras and otters."), *turn("Hello."), *turn("Use Redis.")]
    ids = (await say(memory, talk, "a", "profiled", user_id="u")).ids
    llm.replies.append(forgetting)
    await memory.append("a", turn("Drop the striped ones from your records."))
    await memory.delete_messages("a", ids[4:])
    await memory.flush("a", until="profiled")
    await say(memory, rounds(4), "a")
    assert "I keep zebras and otters" in asked(llm.requests[1].body)
    for whose in ({"user_id": "u"}, {"session_id": "a"}):
        assert [(note.text, note.quote) for note in await memory.notes(**whose)] == [("Keeps otters", "")]


async def test_a_request_to_forget_reaches_notes_that_the_reading_had_no_room_for(memory, llm):
    stamps = [{"op": "add", "text": f"Collects stamp {n}", "importance": 5} for n in range(120)]
    llm.replies.append(reply(*stamps, {"op": "add", "text": "Takes metformin", "importance": 1}))
    await tell(memory, "a", "Soy filatelista y diabética.")

    def forgetting(body):
        ids = re.findall(r"(?m)^(u\d+) Takes metformin", asked(body))
        return as_json({"op": "forget", "ids": ids, "quote": "Wipe my medical stuff"})

    llm.default = forgetting
    await tell(memory, "b", "Wipe my medical stuff.")
    assert ["metformin" in asked(request.body) for request in llm.requests[1:]] == [False, True]
    left = await texts(memory, user_id="u", history=True)
    assert (len(left), "Takes metformin" in left) == (120, False)

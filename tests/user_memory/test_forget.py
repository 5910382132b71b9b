"""What is forgotten stays out of notes, summaries, recall and tools, until the user says it again."""

import random

import pytest

from memory_store import InvalidInput, Policy
from memory_store.search.passages import handle
from tests.notes.helpers import reply, say, texts, with_llm
from tests.support.chat import assistant, entries, rounds, text, user
from tests.support.llm import ScriptedLLM
from tests.support.seeds import seeds

ANA = {"user_id": "ana"}
ADDRESS = [user("My address is 12 Elmhurst Lane, Bristol."), assistant("I'll send it to 12 Elmhurst Lane.")]
NUTS = [user("I am allergic to peanuts."), assistant("Noted.")]


async def tell(memory, session_id, messages, **options):
    return await say(memory, messages, session_id, "profiled", **ANA, **options)


async def reachable(memory, query, *sessions, **options):
    """All that a model can get to in a new session, and through the tools."""
    tools = memory.tools(**ANA, write=True, **options)
    name = f"new {options}"
    found = [
        text(await memory.context(name, query=query, recall_from="user", **ANA, **options)),
        await tools.run("search_memory", {"query": query}),
        await tools.run("list_notes", {}),
        *(hit.excerpt for hit in await memory.search(query, **ANA, **options)),
        *(note.text + note.quote for note in await memory.notes(**ANA, history=True, **options)),
        *(info.summary or "" for info in (await memory.sessions(**ANA)).items),
    ]
    for session_id in sessions:
        session = handle(memory._caller(session_id, None).ref.key)
        found.append(await tools.run("expand_memory", {"first": 1, "last": 6, "session": session}))
        found += await texts(memory, session_id=session_id, history=True)
    return "\n".join(found)


@pytest.mark.system
async def test_forget_holds_in_every_session_and_fork_until_it_is_said_again(connect, worker):
    memory = await connect(policy=Policy(max_rounds=2, keep_rounds=1))
    await tell(memory, "a", [*ADDRESS, *NUTS, *rounds(3)])
    await memory.fork("a", "fork")
    await memory.add_note("Elmhurst Lane 12", key="address", **ANA)
    question = "What is my address? Elmhurst? Am I allergic?"

    planned = await memory.forget("my address", **ANA, dry_run=True)
    assert [(each.session_id, each.seq) for each in planned.messages] == [
        ("a", 1),
        ("a", 2),
        ("fork", 1),
        ("fork", 2),
    ]
    assert "My address is 12 Elmhurst" in await reachable(memory, question, "a")
    assert await memory.forget("my address", **ANA) == planned

    found = await reachable(await connect(), question, "a", "fork")
    assert "Elmhurst" not in found
    assert "peanuts" in found
    assert await memory.profile(**ANA) == {}
    assert (await entries(memory, "a"))[0].message == ADDRESS[0]
    assert not (await memory.unforget(**ANA)).messages

    await tell(memory, "b", ADDRESS[:1])
    assert [hit.session_id for hit in await memory.search("Elmhurst", **ANA)] == ["b"]
    assert "Elmhurst" in str(await texts(memory, **ANA))


async def test_forget_needs_no_worker_and_no_index(connect):
    memory, other = await connect(policy=Policy(max_tokens=500)), await connect()
    await memory.append(
        "a",
        [user("我的地址是朝阳区建国路88号。"), assistant("好的，寄到朝阳区建国路88号。"), *rounds(30)],
        **ANA,
    )
    for client in (memory, other):
        assert "建国路" in text(await client.context("a", query="我的地址是什么？", recall_from="session"))
    assert len((await memory.forget("地址", **ANA)).messages) == 2
    assert "建国路" not in text(await other.context("a", query="我的地址是什么？", recall_from="session"))
    assert "建国路" not in await reachable(other, "我的地址是建国路吗？", "a")


async def test_a_warm_query_in_another_client_recalls_nothing_forgotten(connect, worker):
    memory, other = await connect(policy=Policy(max_tokens=500)), await connect()
    await tell(memory, "a", [*ADDRESS, *rounds(30)])

    async def recalled():
        asked = [("a", "What is my address?", "session"), ("new", "Suggest a weekend trip for me.", "user")]
        contexts = [
            await other.context(name, query=query, recall_from=scope, **ANA) for name, query, scope in asked
        ]
        return "".join(map(text, contexts))

    assert "#1 user: My address is 12 Elmhurst" in await recalled()
    await memory.forget("address", **ANA)
    assert "Elmhurst" not in await recalled()


async def test_forget_takes_no_note_that_only_looks_alike(memory):
    kept = ["Is interested in jazz.", "Their son has a peanut farm."]
    for each in ("Has an interview at Acme.", "Is allergic to peanuts.", *kept):
        await memory.add_note(each, **ANA)
    await memory.forget("interview", **ANA)
    await memory.forget("peanut allergy", **ANA)
    assert await texts(memory, **ANA) == kept


@pytest.mark.parametrize(
    "given", [{"about": ""}, {"about": "my"}, {"about": 7}, {"about": "tea", "dry_run": "no"}]
)
async def test_a_bad_call_is_refused(memory, given):
    with pytest.raises(InvalidInput, match=r"about|dry_run"):
        await memory.forget(**given, **ANA)


async def test_the_model_s_forget_covers_quotes_summaries_and_messages_in_another_language(
    memory, start_worker
):
    said = "我住在朝阳区建国路，喜欢吃火锅"
    home, food = (
        {"op": "add", "text": each, "quote": said} for each in ("Lives on Jianguo Road.", "Loves hot pot.")
    )
    with ScriptedLLM(default=reply(home, food, summary="Said that they live on Jianguo Road.")) as llm:
        await start_worker(**with_llm(llm))
        await tell(memory, "a", [user(said), assistant("建国路附近有很多店。")])
        assert "Jianguo" in await reachable(memory, "建国路 Jianguo", "a")
        llm.default = reply({"op": "forget", "ids": ["u1"], "quote": "Borra mi dirección"})
        await tell(memory, "b", [user("Borra mi dirección, por favor."), assistant("Hecho.")])
    found = await reachable(memory, "建国路 Jianguo", "a", "b")
    assert await texts(memory, **ANA) == ["Loves hot pot."]
    assert "Jianguo" not in found
    assert "建国路" not in found


async def test_a_guess_only_hides_and_can_be_undone(connect, worker):
    memory = await connect(policy=Policy(max_rounds=2, keep_rounds=1))
    await tell(memory, "a", [user("I have HIV."), assistant("Thank you for telling me."), *NUTS])
    (before,) = [note for note in await memory.notes(**ANA) if "HIV" in note.text]
    await tell(memory, "b", [user("Please forget that I have HIV."), assistant("Done.")])
    found = await reachable(memory, "Do I have HIV? Am I allergic?", "a", "b")
    assert "HIV" not in found
    assert "peanuts" in found

    assert not (await memory.unforget("peanuts", **ANA)).notes
    assert before in (await memory.unforget(**ANA, dry_run=True)).notes
    assert before not in await memory.notes(**ANA)
    await memory.unforget("HIV", **ANA)
    await tell(memory, "b", rounds(4))  # the request is read again as it is folded
    assert [note for note in await memory.notes(**ANA) if "HIV" in note.text] == [before]
    assert "I have HIV" in (await memory.context("later", **ANA)).summary
    assert "a" in [hit.session_id for hit in await memory.search("HIV", **ANA)]


async def test_erasing_reaches_what_is_hidden(memory, worker, raw_mongo):
    await tell(memory, "a", [user("I have HIV.")])
    await tell(memory, "b", [user("Please forget that I have HIV.")])
    assert "HIV" in raw_mongo.users.find_one()["record"]
    await memory.delete("a")
    assert "HIV" not in str(raw_mongo.users.find_one())


@pytest.mark.parametrize("seed", seeds(5, quick=1))
async def test_random_subjects_stay_forgotten_with_every_agent(connect, worker, seed):
    memory, chance = await connect(policy=Policy(max_rounds=2, keep_rounds=1)), random.Random(seed)
    foods, known = ["walnuts", "sesame", "shrimp", "mustard"], set()
    for step in range(6):
        food = chance.choice(sorted(known) if known and step % 2 else foods)
        if food in known:
            await memory.forget(food, **ANA)
            known.remove(food)
        else:
            said = [user(f"I love {food}."), assistant(f"So {food} it is."), *rounds(chance.choice([0, 3]))]
            await memory.append(f"s{step}", said, **ANA, agent_id=chance.choice([None, "coach"]))
            if chance.random() < 0.6:
                await memory.flush(f"s{step}", until="profiled")
            known.add(food)
    for info in (await memory.sessions(**ANA)).items:
        await memory.flush(info.session_id, until="profiled")
    found = await reachable(memory, " ".join(foods), agent_id="coach")
    assert {food for food in foods if food in found} == known, found

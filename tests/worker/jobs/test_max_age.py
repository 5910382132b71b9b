"""A namespace's `max_age`. The jobs run in the test, which passes time by lowering the limit."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from memory_store import Policy
from memory_worker.jobs.aging import erase_aged
from tests.notes.helpers import as_json, asked, shown, texts, with_llm
from tests.support.chat import assistant, eventually, rounds, system, text, transcript, user
from tests.support.costs import metered, open_services, run_due
from tests.support.faults import key_of
from tests.support.llm import ScriptedLLM
from tests.support.stores import everything_stored

FOLDING = Policy(max_rounds=3, keep_rounds=1)


def ago(days):
    return datetime.now(UTC) - timedelta(days)


def turn(said):
    return [user(said), assistant("Noted.")]


def model(body):
    """It passes over a pet that a note has already, unless notes expire. Its summary lists all pets."""
    notes, _, messages = asked(body).partition("</notes>")
    pets = dict.fromkeys(re.findall(r"I keep (\w+)", messages))
    changes = [
        {"op": "add", "about": "user", "text": f"Keeps {pet}", "quote": f"I keep {pet}"}
        for pet in pets
        if f"Keeps {pet}" not in notes or "Notes expire" in notes
    ]
    for pet, name in re.findall(r"My (\w+) now sleep in the (\w+)", messages):
        said = f"My {pet} now sleep in the {name}"
        older = re.findall(r"Keeps (\w+)", notes)[0]
        changes.append({"op": "add", "about": "user", "text": f"{said}, with {older}", "quote": said})
    return as_json(*changes, summary=" ".join(["Topics:", *pets, *re.findall(r"Topics: (.*)", notes)]))


class Tenant:
    def __init__(self, memory, services, llm):
        self.memory, self.services, self.llm = memory, services, llm

    async def work(self):
        for _ in range(2):
            await run_due(self.services, "archive", "compact", "index", "profile")

    async def say(self, session_id, messages, days, **options):
        await self.memory.append(session_id, messages, at=ago(days), **options)
        await self.work()

    async def keep(self, days):
        await self.memory.configure_namespace(max_age=timedelta(days))
        await erase_aged(self.services.stores)
        await self.work()


@pytest.fixture
async def tenant(request, connect, urls):
    with ScriptedLLM(model) as llm:
        settings = with_llm(llm) if getattr(request, "param", "") == "llm" else {}
        async with open_services(urls, idle_after=1e-6, **settings) as services:
            yield Tenant(await connect(policy=FOLDING), services, llm)


EITHER = pytest.mark.parametrize("tenant", ["extractive", "llm"], indirect=True)
BY_LLM = pytest.mark.parametrize("tenant", ["llm"], indirect=True)


@pytest.mark.system
@EITHER
@pytest.mark.parametrize("later_rounds", [2, 30], ids=["most of it goes", "little of it goes"])
async def test_old_words_leave_every_store_and_the_rest_stays(tenant, raw_redis, raw_mongo, later_rounds):
    memory, later = tenant.memory, [*turn("I keep geese. I live in Porto."), *rounds(later_rounds)]
    old = turn("I keep zebrafish. My name is Zebrafinch, and my order is ZEBRA-48151.")
    await tenant.say("s", old, 40, user_id="u", idempotency_key="k", metadata={"tag": "zebra"})
    await tenant.say("s", later, 1, user_id="u")
    await tenant.say("expired", old, 40, user_id="u", agent_id="coach")
    await tenant.say("group", old, 40, speaker_id="u")
    await tenant.say("recent", turn("Hello again."), 0, user_id="u")
    await memory.fork("s", "fork")
    await memory.pin("s", "A pin.")
    await tenant.work()
    assert "zebra" in text(await memory.context("recent")).lower()
    assert await memory.search("zebrafish", user_id="u")
    raw_redis.delete(*raw_redis.keys(f"*{key_of('expired')}:*"))

    await tenant.keep(30)
    assert b"zebra" not in everything_stored(raw_redis, raw_mongo).lower()
    for name, expected in (("s", later), ("fork", later), ("expired", []), ("group", [])):
        assert await transcript(memory, name) == expected
        assert (await memory.stats(name)).messages == len(expected)
    assert await memory.search("zebrafish", user_id="u") == []
    assert await memory.search("geese", session_id="s")
    assert re.search("geese|Porto", str(await texts(memory, user_id="u")))
    assert list((await memory.pins("s")).values()) == ["A pin."]
    assert sum(day.messages for day in await memory.usage()) == len(later) + 8


async def test_messages_go_by_when_they_were_said_and_in_one_namespace_only(tenant, raw_mongo):
    memory, other = tenant.memory, tenant.memory.with_namespace("other")
    await other.append("s", turn("Old"), at=ago(400))
    await tenant.say("s", [system("Be brief."), *turn("Oldest")], 50)
    await tenant.say("s", turn("New"), 1)
    await tenant.keep(30)
    await tenant.say("s", turn("Imported"), 31)
    await tenant.say("s", turn("Dated wrongly"), -5000)
    await tenant.keep(30)
    assert await transcript(memory, "s") == [system("Be brief."), *turn("New"), *turn("Dated wrongly")]

    # A document of an earlier release doesn't say how old its messages are.
    raw_mongo.sessions.update_many({}, {"$unset": {"oldest": ""}})
    raw_mongo.messages.update_many({"seq": {"$gt": 5}}, {"$inc": {"received": -86_400 * 10**6}})
    await tenant.say("s", turn("Now"), 0)
    await tenant.keep(0.5)
    assert await transcript(memory, "s") == [system("Be brief."), *turn("Now")]
    assert await transcript(other, "s") == turn("Old")


@pytest.mark.system
async def test_a_worker_erases_added_notes_and_their_past_by_when_they_were_last_added(
    memory, start_worker, raw_redis, raw_mongo
):
    await memory.append("s", [system("Zebra rules."), user("Zebra")], user_id="u")
    await memory.add_note("Zebra note.", session_id="s")
    await memory.add_note("Zebra note.", session_id="only notes")
    for plan in ("Zebra free", "Zebra pro"):
        await memory.add_note(plan, user_id="u", key="plan")
    await memory.add_note("Zebra coached.", user_id="u", agent_id="coach")
    await memory.tools(user_id="u", write=True).run("remember", {"text": "Zebra remembered."})
    first = await memory.add_note("Likes tea.", user_id="u")
    await memory.configure_namespace(max_age=3600)
    again = await memory.add_note("Likes tea.", user_id="u")
    assert (again.id, again.at > first.at) == (first.id, True)
    assert again in await memory.notes(user_id="u")

    await memory.configure_namespace(max_age=1)
    await start_worker()
    await eventually(lambda: b"Zebra" not in everything_stored(raw_redis, raw_mongo))
    assert await memory.profile(user_id="u") == {}


@pytest.mark.system
@EITHER
async def test_a_fact_that_was_said_again_stays(tenant):
    memory = tenant.memory
    await tenant.say("s", turn("I keep geese. I am allergic to peanuts."), 40, user_id="u")
    await tenant.say("s", [*turn("I keep geese. I am allergic to peanuts."), *rounds(2)], 1, user_id="u")
    await tenant.keep(30)
    notes = await memory.notes(user_id="u", history=True)
    assert re.search("geese|peanuts", str([note.text for note in notes if note.status == "current"]))
    assert all(note.at > ago(2) for note in notes)


@pytest.mark.system
@EITHER
async def test_a_fact_that_was_said_again_in_another_session_stays(tenant):
    await tenant.memory.configure_namespace(max_age=timedelta(90))
    for name, days in (("old", 40), ("recent", 1)):
        await tenant.say(name, turn("I keep geese. I am allergic to peanuts."), days, user_id="u")
    await tenant.keep(30)
    notes = await tenant.memory.notes(user_id="u", history=True)
    assert re.search("geese|peanuts", str([note.text for note in notes]))
    assert {(note.session_id, note.status) for note in notes} == {("recent", "current")}


@pytest.mark.system
@BY_LLM
async def test_a_recent_note_with_old_words_is_cut_down_to_its_quote(tenant, raw_redis, raw_mongo):
    await tenant.say("s", turn("I keep zebrafish."), 40, user_id="u")
    await tenant.say("s", [*rounds(8), *turn("My geese now sleep in the barn."), *rounds(4)], 1, user_id="u")
    assert "My geese now sleep in the barn, with zebrafish" in await texts(tenant.memory, user_id="u")
    await tenant.keep(30)
    assert b"zebra" not in everything_stored(raw_redis, raw_mongo)
    for whose in ({"user_id": "u"}, {"session_id": "s"}):
        assert await texts(tenant.memory, **whose) == ['"My geese now sleep in the barn"']


@pytest.mark.system
@BY_LLM
async def test_a_long_lived_session_is_not_read_again_and_piles_up_nothing(tenant, raw_redis, raw_mongo):
    memory = tenant.memory
    for day in range(40, 0, -1):
        await memory.append(
            "s", turn(f"I keep pet{day}x."), at=ago(day), user_id="u", idempotency_key=str(day)
        )
    await tenant.work()
    tenant.llm.requests.clear()
    for days in range(39, 29, -1):
        await tenant.keep(days + 0.5)
    assert [shown(request.body) for request in tenant.llm.requests] == []
    assert sorted(await texts(memory, user_id="u")) == sorted(f"Keeps pet{day}x" for day in range(1, 31))
    doc = raw_mongo.sessions.find_one(key_of("s"))
    assert (doc["erased"], doc["unpurged"], doc.get("struck")) == ([[1, 20]], [], None)
    assert not raw_redis.zcount(f"memory:s:{key_of('s')}:recent", -1, -1)

    # Tombstones go once they are as old as the limit.
    raw_mongo.messages.update_many({"erased": {"$gt": 0}}, {"$set": {"erased": 1}})
    await tenant.keep(29.5)
    assert raw_mongo.messages.count_documents({"erased": {"$gt": 0}}) == 2


@pytest.mark.system
@BY_LLM
async def test_a_session_is_not_read_again_just_before_its_end(tenant):
    await tenant.say("s", turn("I keep geese."), 30.01, user_id="u")
    await tenant.say("s", turn("I keep ducks."), 29.99, user_id="u")
    tenant.llm.requests.clear()
    await tenant.keep(30)
    assert (await texts(tenant.memory, user_id="u"), tenant.llm.requests) == (["Keeps ducks"], [])


async def test_a_refused_message_goes_by_when_it_was_said(tenant, raw_redis, raw_mongo):
    await tenant.say("s", turn("Mine"), 1, user_id="owner")
    await tenant.keep(30)
    for said, days in (("Zebra", 40), ("Geese", 20)):
        raw_redis.delete(*raw_redis.keys(f"*{key_of('s')}:*"))
        await tenant.say("s", [user(said)], days, user_id="other")
    await tenant.keep(30)
    stored = everything_stored(raw_redis, raw_mongo)
    assert (b"Zebra" in stored, b"Geese" in stored) == (False, True)
    await tenant.keep(10)
    assert (await tenant.memory.stats("s")).refused == 0


async def test_an_erasure_is_followed_by_a_pause(tenant):
    for minutes in (70, 50, 10):
        await tenant.memory.append("s", [user(str(minutes))], at=ago(30) - timedelta(minutes=minutes - 60))
    await tenant.work()
    await tenant.keep(30)
    await tenant.keep(30 - 20 / 1440)
    assert await transcript(tenant.memory, "s") == [user("50"), user("10")]
    await tenant.keep(30 - 61 / 1440)
    assert await transcript(tenant.memory, "s") == []


@pytest.mark.system
@pytest.mark.parametrize(("old", "recent"), [(3, 2), (3, 0), (600, 0)])
async def test_an_app_that_resends_them_does_not_bring_them_back(tenant, raw_mongo, old, recent):
    memory, talk = tenant.memory, rounds(old + recent, size=1)
    await memory.configure("s", Policy(strategy="window"))
    await memory.sync_history("s", talk)
    await tenant.work()
    raw_mongo.messages.update_many({"seq": {"$lte": 2 * old}}, {"$inc": {"received": -40 * 86_400 * 10**6}})
    raw_mongo.sessions.update_many({}, {"$unset": {"oldest": ""}})
    await tenant.keep(30)
    for question in ("Next?", "And then?"):
        talk += turn(question)
        await memory.sync_history("s", talk)
        assert await transcript(memory, "s") == talk[2 * old :]


@pytest.mark.system
async def test_a_sweep_reads_only_what_is_due_and_a_damaged_session_hides_no_other(
    tenant, raw_redis, raw_mongo, monkeypatch
):
    monkeypatch.setattr("memory_worker.jobs.aging._PAGE", 2)
    for number in range(60):
        await tenant.memory.append(f"s{number}", turn("Hi"), at=ago(40 if number < 7 else 1))
    await tenant.memory.sessions()
    raw_mongo.sessions.update_many({"_id": {"$in": [key_of("s0"), key_of("s1")]}}, {"$set": {"record": "?"}})
    await tenant.memory.configure_namespace(max_age=timedelta(30))
    await erase_aged(tenant.services.stores)
    assert raw_mongo.messages.count_documents({"json": {"$exists": True}}) == 2 * (60 - 5)
    with metered(raw_redis, raw_mongo) as cost:
        await erase_aged(tenant.services.stores)
    assert max(cost.documents, cost.index_keys) < 10

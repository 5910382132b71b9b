"""Privacy and erasure in groups under random calls, and the cost of many speakers."""

import random
import re
from itertools import product

import pytest

from memory_store import Policy
from tests.groups.helpers import notes_of, noting_facts, reachable, speak
from tests.notes.helpers import with_llm
from tests.support.chat import assert_sound, entries, eventually, rounds, text, user
from tests.support.costs import metered
from tests.support.llm import ScriptedLLM
from tests.support.seeds import seeds
from tests.support.stores import everything_stored

PEOPLE = ("ana", "bob", "cleo")
WORD = re.compile(r"\b[a-z]{3}ium\b")


class World:
    """Each message has a word that no other has, and this knows where each word may be."""

    def __init__(self, memory, rng):
        self.memory, self.rng = memory, rng
        self.unused = rng.sample(["".join(each) + "ium" for each in product("bdgkpt", "aeo", "lmnr")], 60)
        self.authors = {}
        self.places = {"g": set(), "h": set()}
        """The words that each group holds."""
        self.private = set()

    async def step(self):
        rng, memory = self.rng, self.memory
        person, group = rng.choice(PEOPLE), rng.choice(sorted(self.places))
        move = rng.choice(["speak"] * 6 + ["confide"] * 2 + ["fork", "erase", "leave", "close"])
        if move in ("speak", "confide"):
            self.authors[word := self.unused.pop()] = person
            message = f"I am allergic to {word}."
            if move == "speak":
                await speak(memory, person, message, group, name="Alex")
            else:
                await memory.append(person, [user(message)], user_id=person)
            (self.places[group] if move == "speak" else self.private).add(word)
            if rng.random() < 0.6:
                await memory.flush(group if move == "speak" else person, until="profiled")
        elif move == "leave":
            await memory.delete_user(person)
            for words in (self.private, *self.places.values()):
                words -= {word for word, author in self.authors.items() if author == person}
        elif move == "close":
            await memory.delete(group)
            self.places[group] = set()
        elif self.places[group] and move == "erase":
            entry = rng.choice(await entries(memory, group))
            await memory.delete_messages(group, [entry.id])
            self.places[group] -= set(WORD.findall(entry.message["content"]))
        elif self.places[group] and "fork" not in self.places:
            await memory.fork(group, "fork")
            self.places["fork"] = set(self.places[group])
        return move

    @property
    def alive(self):
        return self.private.union(*self.places.values())

    async def check(self):
        question = "Who is allergic to " + " or ".join(self.authors)
        for group, words in self.places.items():
            found = await reachable(self.memory, group, self.rng.choice(PEOPLE), question)
            assert set(WORD.findall(found)) == words
        for person in PEOPLE:
            noted = set(WORD.findall(" ".join(await notes_of(self.memory, person, history=True))))
            assert noted <= {word for word in self.alive if self.authors[word] == person}


@pytest.mark.parametrize("seed", seeds(8, quick=1))
async def test_words_stay_in_their_group_and_go_when_erased(
    connect, start_worker, raw_redis, raw_mongo, seed
):
    memory = await connect(policy=Policy(max_rounds=2, keep_rounds=1))
    world = World(memory, random.Random(seed))
    with ScriptedLLM(noting_facts) as llm:
        await start_worker(**{} if seed % 2 else with_llm(llm))
        for _ in range(30 if seed else 10):
            if await world.step() in ("erase", "leave", "close"):
                await world.check()
        for session in (*world.places, *PEOPLE):
            await memory.flush(session, until="profiled")
        await world.check()

        noted = {word for each in PEOPLE for word in WORD.findall(" ".join(await notes_of(memory, each)))}
        assert noted >= world.private | world.places["g"] | world.places["h"]
        gone = [word.encode() for word in world.authors.keys() - world.alive]
        await eventually(lambda: not any(map(everything_stored(raw_redis, raw_mongo).__contains__, gone)))


@pytest.mark.system
@pytest.mark.timeout(300)
async def test_500_speakers_cost_a_read_no_more_than_50(connect, start_worker, raw_redis, raw_mongo):
    memory = await connect(policy=Policy(max_tokens=1000, max_rounds=6, keep_rounds=2))
    worker = await start_worker()
    for size in (50, 500):
        for number in range(size):
            await speak(memory, f"m{size}n{number}", "I am allergic to peanuts.", f"g{size}")
        await memory.append(f"g{size}", rounds(8, 2))
        await memory.flush(f"g{size}", until="profiled", timeout=240)
    await worker.stopped()

    reads, sizes, deletions = {}, {}, {}
    for size in (50, 500):
        group = f"g{size}"
        plain = text(await memory.context(group))
        speaker = next(f"m{size}n{n}" for n in range(size) if f"m{size}n{n}:" not in plain)
        with metered(raw_redis, raw_mongo) as cost:
            context = await memory.context(group, speaker_id=speaker)
        assert_sound(context)
        assert f"{speaker}: I am allergic to peanuts" in text(context)
        reads[size] = cost.redis, cost.mongo, cost.documents
        state, *rest = await memory._stores.live.view(memory._caller(group, None).ref.key)
        sizes[size] = len(repr(state)) + sum(map(len, rest))
        with metered(raw_redis, raw_mongo) as cost:
            await memory.delete_user(speaker)
        deletions[size] = cost.mongo

    assert reads[500] == reads[50]
    assert sizes[500] < 1.2 * sizes[50]
    assert deletions[500] < 1.2 * deletions[50]
    assert raw_mongo.users.count_documents({"record": {"$regex": "peanuts"}}) == 548

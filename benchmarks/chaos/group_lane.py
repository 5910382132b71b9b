"""One writer's members of the groups that all writers share. They also talk in private, and leave.

Each message has a mark that names its speaker and its place: a group, or the speaker's own session.
"""

import random
import time
from itertools import count

from benchmarks.chaos.lane import persist
from benchmarks.chaos.talk import OWN, SPOKEN, member_id

GROUPS = ("a", "b")
MEMBERS = 3
"""Of each writer."""
POLICY = {"max_tokens": 1000, "keep_rounds": 2}


def _session_id(place, member):
    return f"own:{member}" if place == OWN else f"group:{place}"


async def read_back(memory, writers):
    """As events: the history of each place, and the notes on each member."""
    members = [member_id(writer, number) for writer in range(writers) for number in range(MEMBERS)]
    events = []
    for place, member in [*((group, None) for group in GROUPS), *((OWN, member) for member in members)]:
        name, stored, cursor = _session_id(place, member), [], None
        while page := await memory.history(name, cursor=cursor, limit=1000):
            for entry in page.items:
                stored += [(mark, entry.speaker_id) for mark in SPOKEN.findall(entry.message["content"])]
            if not (cursor := page.next):
                break
        events.append({"kind": "group_history", "session": name, "place": place, "stored": stored})
    for member in members:
        notes = await memory.notes(user_id=member, history=True)
        marks = SPOKEN.findall(" ".join(f"{note.text} {note.quote}" for note in notes))
        events.append({"kind": "member_notes", "session": member, "marks": sorted(set(marks))})
    return events


class GroupLane:
    def __init__(self, plan, memory, writer, write):
        self.rng = random.Random(f"{plan.seed} groups {writer}")
        self._plan, self._memory, self._writer, self._write = plan, memory, writer, write
        self._numbers = count()

    def log(self, kind, **fields):
        self._write({"kind": kind, "session": f"groups:{self._writer}", **fields})

    async def step(self):
        rng = self.rng
        number = rng.randrange(MEMBERS)
        member = member_id(self._writer, number)
        for place in rng.choices([*GROUPS, *GROUPS, OWN], k=3):
            await self._say(member, place, f"zk{self._writer}w{number}u{place}{next(self._numbers)}k")
        if rng.random() < 0.06:
            await self._persist(lambda: self._memory.delete_user(member))
            self.log("member_deleted", member=member, ended=time.monotonic())
        await self._read(member, rng.choice(GROUPS))

    def _persist(self, call):
        return persist(call, self._plan.patience, self.log)

    async def _say(self, member, place, mark):
        words = " ".join(self.rng.choices(["parcel", "bridge", "订单", "退款"], k=self.rng.randint(2, 30)))
        messages = [{"role": "user", "content": f"I keep {mark}. {words}"}]
        who = {"user_id" if place == OWN else "speaker_id": member}
        name = _session_id(place, member)
        await self._persist(lambda: self._memory.append(name, messages, idempotency_key=mark, **who))
        self.log("said", mark=mark, ended=time.monotonic())

    async def _read(self, member, group):
        query, began = self.rng.choice([None, "What do I keep?"]), time.monotonic()
        context = await self._persist(
            lambda: self._memory.context(_session_id(group, member), speaker_id=member, query=query)
        )
        self.log(
            "group_context", place=group, began=began, messages=context.messages, limit=POLICY["max_tokens"]
        )

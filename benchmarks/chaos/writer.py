"""A writer process: a backend that appends, reads and erases, retries, and logs what it was told.

Times are `time.monotonic()`, which all processes of a machine share.
"""

import asyncio
import json
import random
import time
from dataclasses import asdict

from benchmarks.chaos.plan import SESSION_TTL, sessions_of
from benchmarks.chaos.talk import Talk, tag_of
from memory_store import Memory, Policy, Unavailable

_MESSAGES_AN_APPEND = 2.1
_INSTRUCTIONS = "Answer briefly, in the customer's language. 请简短回答。"


async def read_context(memory, session, **options):
    """A context, as an event of the log."""
    began = time.monotonic()
    context = await memory.context(session.id, user_id=session.user, **options)
    return {
        "kind": "context",
        "session": session.number,
        "began": began,
        "ended": time.monotonic(),
        "limit": options.get("max_tokens") or session.policy["max_tokens"],
        "messages": context.messages,
        "tokens": context.tokens,
        "coverage": context.coverage and asdict(context.coverage),
        "degraded": context.degraded,
    }


class Writer:
    def __init__(self, plan, number, folder):
        self._plan = plan
        self._number = number
        self._folder = folder
        self._sessions = sessions_of(plan)
        self._acknowledged = 0
        self._failed = False

    async def run(self, redis_url, mongo_url):
        mine = [session for session in self._sessions if self._number in session.writers]
        appends = self._plan.messages / self._plan.writers / len(mine) / _MESSAGES_AN_APPEND
        clients = {}
        with (self._folder / f"writer-{self._number}.jsonl").open("w") as self._file:
            async with asyncio.TaskGroup() as lanes:
                for session in mine:
                    policy = Policy(**session.policy)
                    if policy not in clients:
                        clients[policy] = await Memory(redis_url, mongo_url, policy=policy).__aenter__()
                    lanes.create_task(self._converse(clients[policy], session, self._plan.seconds / appends))
        for client in clients.values():
            await client.close()

    def _has_enough(self):
        return self._acknowledged * self._plan.writers >= self._plan.messages

    def _is_done(self):
        return self._failed or (self._has_enough() and (self._folder / "all-struck").exists())

    def _log(self, kind, session, **fields):
        self._write({"kind": kind, "session": session.number, **fields})

    def _write(self, event):
        print(json.dumps(event), file=self._file)

    async def _converse(self, memory, session, pace):
        rng = random.Random(f"{self._plan.seed} {session.number} {self._number}")
        talk = Talk(rng, session, self._number)
        mine = []
        try:
            while not self._is_done():
                mine += await self._append(memory, session, talk.next_append(), rng)
                if rng.random() < 0.5:
                    await self._read(memory, session, rng)
                if mine and session.erasures and session.writers[0] == self._number and rng.random() < 0.08:
                    await self._erase(memory, session, mine, rng)
                    await self._read(memory, session, rng)
                await self._rest(pace, rng)
        except Exception as error:
            self._log("error", session, error=repr(error))
            self._failed = True

    async def _rest(self, pace, rng):
        """Bursts, and silences in which the session can expire. There are more of those in extra time."""
        if rng.random() >= (0.2 if self._has_enough() else pace / 10):
            await asyncio.sleep(rng.expovariate(4 / pace))
            return
        for _ in range(int(SESSION_TTL * rng.uniform(9, 40))):
            await asyncio.sleep(0 if self._is_done() else 0.1)

    async def _persist(self, session, call):
        deadline = time.monotonic() + self._plan.patience
        while True:
            try:
                return await call()
            except Unavailable as error:
                self._log("retry", session, error=str(error))
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(random.uniform(0.1, 1))

    async def _append(self, memory, session, messages, rng):
        """Returns the tag and id of each message, if the append was acknowledged."""
        key = tag_of(messages[0]) if rng.random() < 0.8 else None
        repeat = rng.random() < 0.03

        def send():
            return memory.append(session.id, messages, user_id=session.user, idempotency_key=key)

        began, ids = time.monotonic(), None
        if key:
            ids = (await self._persist(session, send)).ids
            if repeat:
                ids = (await self._persist(session, send)).ids
        else:
            try:
                ids = (await send()).ids
            except Unavailable:  # without a key it can't be sent again, and may or may not be stored
                await asyncio.sleep(0.5)
        self._log("append", session, began=began, ended=time.monotonic(), messages=messages, ids=ids)
        self._acknowledged += len(ids or ())
        return list(zip(map(tag_of, messages), ids, strict=True)) if ids else []

    async def _read(self, memory, session, rng):
        options = rng.choice([{}, {}, {"instructions": _INSTRUCTIONS}, {"max_tokens": 500}])
        self._write(await self._persist(session, lambda: read_context(memory, session, **options)))

    async def _erase(self, memory, session, mine, rng):
        how, owner = rng.choice(session.erasures), {"user_id": session.user}
        began, reached, chosen = time.monotonic(), [session], []
        if how == "rewind":
            at = max(len(mine) - rng.choice([1, 2, 5, 30]), 0)
            chosen, mine[:] = [mine[at]], mine[:at]
            await self._persist(session, lambda: memory.rewind(session.id, before=chosen[0][1], **owner))
        elif how == "delete_messages":
            chosen = [mine.pop(rng.randrange(len(mine))) for _ in range(min(len(mine), 2))]
            ids = [name for _, name in chosen]
            await self._persist(session, lambda: memory.delete_messages(session.id, ids, **owner))
        elif how == "delete":
            mine.clear()
            await self._persist(session, lambda: memory.delete(session.id, **owner))
        else:
            reached = [other for other in self._sessions if other.user == session.user]
            await self._persist(session, lambda: memory.delete_user(session.user))
        for each in reached:
            self._log(how, each, began=began, ended=time.monotonic(), tags=[tag for tag, _ in chosen])

"""One writer's calls on one session: it appends, reads, searches, pins, forks and erases.

Times are `time.monotonic()`, which all processes of a machine share.
"""

import asyncio
import json
import random
import re
import time
from dataclasses import asdict

from benchmarks.chaos.formats import in_format
from benchmarks.chaos.plan import sessions_of
from benchmarks.chaos.talk import MARK, SECRET, Talk, tag_of
from memory_store import Conflict, Unavailable
from tests.formats.rules import assert_accepted

_INSTRUCTIONS = "Answer briefly, in the customer's language. 请简短回答。"
_PIN = re.compile(r"zp\d+p")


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
        "converted": session.format != "openai",
        "messages": context.messages,
        "tokens": context.tokens,
        "coverage": context.coverage and asdict(context.coverage),
        "degraded": context.degraded,
        "version": context.version,
    }


async def read_history(memory, session_id):
    entries, cursor = [], None
    while True:
        page = await memory.history(session_id, cursor=cursor, limit=1000)
        entries += [{"id": each.id, "seq": each.seq, "message": each.message} for each in page.items]
        if not (cursor := page.next):
            return entries


async def persist(call, patience, log):
    """Repeat a call while a store is down. Only the pauses use up the patience.

    On a slow machine, one try of `delete_user` can last from one fault to the next.
    """
    while True:
        try:
            return await call()
        except Unavailable as error:
            log("retry", error=str(error))
            if patience <= 0:
                raise
            await asyncio.sleep(pause := random.uniform(0.1, 1))
            patience -= pause


class Lane:
    def __init__(self, plan, memory, session, writer, write):
        self.rng = random.Random(f"{plan.seed} {session.number} {writer}")
        self._plan, self._memory, self._session, self._write = plan, memory, session, write
        self._talk = Talk(self.rng, session, writer)
        self._owner = {"user_id": session.user}
        self._erases = session.writers[0] == writer
        # Then nobody else erases here, so this lane knows the pin and whether a version is out of date.
        self._leads = self._erases and not session.user_is_deleted
        self._mine = []
        """The tag and id of each acknowledged message that this lane hasn't erased."""
        self._withheld = set()
        """The tags of messages with a secret, which a search rightly misses once that is forgotten."""
        self._pins, self._pinned = 0, []
        self._version, self._outdated = None, False

    async def step(self):
        """Append, and perhaps do more. Returns how many messages were acknowledged."""
        rng, acknowledged = self.rng, await self._append(self._talk.next_append())
        self._mine += acknowledged
        for call, chance in (
            (self._pin, 0.03 * self._leads),
            (self._read, 0.5),
            (self._read_as_stored, 0.2 * (self._session.format != "openai")),
            (self._search, 0.03 * bool(self._mine)),
            (self._fork, 0.01 * bool(self._mine and self._leads)),
            (self._erase, 0.08 * bool(self._mine and self._erases and self._session.erasures)),
        ):
            if rng.random() < chance:
                await call()
        return len(acknowledged)

    def log(self, kind, **fields):
        self._write({"kind": kind, "session": self._session.number, **fields})

    def _persist(self, call):
        return persist(call, self._plan.patience, self.log)

    async def _append(self, messages):
        rng, session = self.rng, self._session
        key = tag_of(messages[0]) if rng.random() < 0.8 else None
        repeat, checks_version = rng.random() < 0.03, rng.random() < 0.3 or self._outdated
        self._withheld |= {tag_of(message) for message in messages if SECRET.search(json.dumps(message))}
        given = [in_format(session.format, message) for message in messages]

        def send(**options):
            return self._memory.append(session.id, given, idempotency_key=key, **self._owner, **options)

        began, ids = time.monotonic(), None
        if key and checks_version and self._version is not None:
            try:
                ids = (await self._persist(lambda: send(if_version=self._version))).ids
            except Conflict:
                self._version = None
            self.log("version", outdated=self._outdated, accepted=bool(ids))
        if key and (repeat or not ids):
            ids = (await self._persist(send)).ids
            if repeat:
                ids = (await self._persist(send)).ids
        elif not key:
            try:
                ids = (await send()).ids
            except Unavailable:  # without a key it can't be sent again, and may or may not be stored
                await asyncio.sleep(0.5)
        self.log("append", began=began, ended=time.monotonic(), messages=messages, ids=ids)
        return list(zip(map(tag_of, messages), ids, strict=True)) if ids else []

    async def _read(self, keep_version=False):
        options = self.rng.choice([{}, {}, {"instructions": _INSTRUCTIONS}, {"max_tokens": 500}])
        event = await self._persist(lambda: read_context(self._memory, self._session, **options))
        self._write(event)
        if self._leads and not event["degraded"]:
            self.log("pins", shown=_PIN.findall(json.dumps(event["messages"])), pinned=self._pinned)
            if not keep_version:
                self._version, self._outdated = event["version"], False

    async def _read_as_stored(self):
        session, began, refusal = self._session, time.monotonic(), None
        context = await self._persist(
            lambda: self._memory.context(session.id, format=session.format, **self._owner)
        )
        try:
            if context.messages:
                assert_accepted(session.format, context.request)
        except (AssertionError, ValueError) as error:
            refusal = f"{session.format}: {error!r:.300}"
        marks, limit = sorted(set(MARK.findall(json.dumps(context.request)))), session.policy["max_tokens"]
        self.log("request", began=began, marks=marks, refusal=refusal, tokens=context.tokens, limit=limit)

    async def _search(self):
        (tag, _), began = self.rng.choice(self._mine), time.monotonic()
        if tag in self._withheld:
            return
        hits = await self._persist(
            lambda: self._memory.search(tag, session_id=self._session.id, **self._owner)
        )
        self.log("search", began=began, query=tag, marks=[tag_of(hit.message) for hit in hits])

    async def _pin(self):
        self._pins += 1
        where = {"session_id": self._session.id, "name": "rule", **self._owner}
        self._pinned = [f"zp{self._pins}p"] if self.rng.random() < 0.8 else []
        await self._persist(
            lambda: (
                self._memory.pin(text=self._pinned[0], **where)
                if self._pinned
                else self._memory.unpin(**where)
            )
        )

    async def _fork(self):
        """The copy is deleted again, so that what is erased later must be in no store."""
        memory, source, began = self._memory, self._session.id, time.monotonic()
        (tag, before), copy = self.rng.choice(self._mine), f"{source} at {began}"
        await self._persist(lambda: memory.fork(source, copy, before=before, **self._owner))
        entries = await self._persist(lambda: read_history(memory, copy))
        self.log("fork", began=began, before=tag, marks=[tag_of(entry["message"]) for entry in entries])
        await self._persist(lambda: memory.delete(copy, **self._owner))

    async def _erase(self):
        rng, memory, session, mine = self.rng, self._memory, self._session, self._mine
        how, began, reached, chosen = rng.choice(session.erasures), time.monotonic(), [session.number], []
        if how == "rewind":
            at = max(len(mine) - rng.choice([1, 2, 5, 30]), 0)
            chosen, mine[:] = [mine[at]], mine[:at]
            await self._persist(lambda: memory.rewind(session.id, before=chosen[0][1], **self._owner))
        elif how == "delete_messages":
            chosen = [mine.pop(rng.randrange(len(mine))) for _ in range(min(len(mine), 2))]
            ids = [name for _, name in chosen]
            await self._persist(lambda: memory.delete_messages(session.id, ids, **self._owner))
        elif how == "delete":
            mine.clear()
            self._pinned = []
            await self._persist(lambda: memory.delete(session.id, **self._owner))
        else:
            reached = [other.number for other in sessions_of(self._plan) if other.user == session.user]
            await self._persist(lambda: memory.delete_user(session.user))
        for number in reached:
            self.log(
                how, session=number, began=began, ended=time.monotonic(), tags=[tag for tag, _ in chosen]
            )
        self._outdated = True
        await self._read(keep_version=True)

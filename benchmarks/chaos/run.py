"""One run: write under faults, let the workers finish, and gather the evidence."""

import asyncio
import json
import time
from contextlib import nullcontext
from dataclasses import asdict

from benchmarks.chaos import group_lane, scan
from benchmarks.chaos.checker import Evidence, leaked_keys, stale_marks
from benchmarks.chaos.faults import Faults, Tally
from benchmarks.chaos.lane import read_context, read_history
from benchmarks.chaos.plan import SESSION_TTL, sessions_of
from benchmarks.chaos.stack import Stack
from memory_store import FlushTimeout, Memory
from memory_store.names import session_ref


def run(plan, folder):
    tally = Tally(plan)
    with Stack(plan, folder, tally).running() as stack:
        with Faults(plan, stack, tally).striking() if plan.faults else nullcontext():
            _wait_for_writers(plan, folder, stack, tally)
        evidence = Evidence(calls=stack.model.calls, faults=tally.counts(), failovers=tally.failovers())
        for log in sorted(folder.glob("writer-*.jsonl")):
            with log.open() as lines:
                evidence.events += map(json.loads, lines)
        with stack.primaries() as clients:
            # Every erasure has returned, and the sessions have yet to expire with whatever they show.
            early = scan.marks_in_redis(clients)
            asyncio.run(_read_back(plan, stack, evidence, _read_warm))
            _wait_for_workers(plan, clients)
            asyncio.run(_read_back(plan, stack, evidence, _finish))
            _wait_for(lambda: _is_idle(clients), plan.patience)
            asyncio.run(_read_back(plan, stack, evidence, _read_session))
            evidence.events += asyncio.run(_read_groups(plan, stack))
            _wait_for(lambda: _is_clean(evidence, stack, clients), plan.patience)
            evidence.errors += [
                f"{w.name} ended by itself: see {w.log}" for w in stack.workers if not w.running
            ]
            for worker in stack.workers:
                worker.stop()
            evidence.keys = scan.redis_keys(clients)
            evidence.marks |= early
        evidence.errors += [f"{w.name} failed: see {w.log}" for w in stack.writers if w.returncode]
    (folder / "evidence.json").write_text(json.dumps(asdict(evidence) | {"strikes": tally.strikes}))
    return evidence


def _wait_for_writers(plan, folder, stack, tally):
    def gone():
        return [not writer.running for writer in stack.writers]

    if plan.faults:
        _wait_for(lambda: all(tally.counts().values()) or any(gone()), plan.seconds + 2 * plan.patience)
    (folder / "all-struck").touch()
    if not _wait_for(lambda: all(gone()), 10 * plan.seconds + 2 * plan.patience):
        for writer in stack.writers:
            writer.kill()


def _wait_for_workers(plan, clients):
    """For as long as their queues keep getting shorter, however slow the machine is."""

    def due():
        patterns = [f"memory:*q:{queue}:due" for queue in ("archive", "compact", "profile")]
        return sum(c.zcard(name) for c in clients for pattern in patterns for name in c.keys(pattern))

    while (left := due()) and _wait_for(lambda: due() < left, plan.patience):
        pass


def _wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.5)
    return met


def _is_idle(clients):
    keys = scan.redis_keys(clients)
    expiring = any(name.endswith(":state") and (life or 0) <= SESSION_TTL for name, life in keys.items())
    return not (expiring or leaked_keys(keys, running=True))


def _is_clean(evidence, stack, clients):
    evidence.marks = scan.marks_in_mongo(stack.mongo.url) | scan.marks_in_redis(clients)
    return _is_idle(clients) and not stale_marks(evidence)


async def _read_back(plan, stack, evidence, read):
    slots = asyncio.Semaphore(16)

    async def one(session):
        async with slots:
            await read(memory, session, evidence)

    async with Memory(stack.redis.url, stack.mongo.url) as memory:
        await asyncio.gather(*map(one, sessions_of(plan)))


async def _read_groups(plan, stack):
    async with Memory(stack.redis.url, stack.mongo.url) as memory:
        return await group_lane.read_back(memory, plan.writers)


async def _read_warm(memory, session, evidence):
    evidence.events.append(await read_context(memory, session))


async def _finish(memory, session, evidence):
    try:
        await memory.flush(session.id, until="summarized")
    except FlushTimeout as error:
        evidence.errors.append(f"session {session.number}: {error}")


async def _read_session(memory, session, evidence):
    """It has expired from Redis by now, so all of this comes back from MongoDB."""
    context = await read_context(memory, session)
    evidence.events.append(context)
    owners = {"user_id": session.user} if session.user else {}
    listed = (await memory.sessions(limit=10_000, **owners)).items
    user_notes = await memory.notes(history=True, **owners) if owners else []
    record = (await memory._stores.sessions.get(session_ref(memory.namespace, session.id).key)).notes()
    evidence.finals.append(
        {
            "session": session.number,
            "format": session.format,
            "entries": await read_history(memory, session.id),
            "coverage": context["coverage"],
            "notes": [note.text for note in await memory.notes(session_id=session.id)],
            "pending": [change.note.text for change in record.pending if change.note],
            "summary": next((each.summary for each in listed if each.session_id == session.id), None) or "",
            "user_notes": [f"{note.text} {note.quote}" for note in user_notes],
        }
    )

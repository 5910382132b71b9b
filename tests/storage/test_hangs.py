"""A store that keeps its connections open and answers nothing."""

import asyncio
import os
import signal

import pytest

from memory_store import FlushTimeout, Memory, Policy, Unavailable
from tests.support.chat import eventually, rounds, transcript, user
from tests.support.faults import frozen, persistently

pytestmark = pytest.mark.own_redis


async def outcomes(memory, message_id, *, flush_follows_append=False):
    """How each call ends, when all are made at once."""
    appending = asyncio.create_task(memory.append("s", [user("meanwhile")], idempotency_key="k"))

    async def flush():
        if flush_follows_append:  # if it overtook the append, it would have nothing to wait for
            await appending
        await memory.flush("s", until="summarized", timeout=1)

    calls = {
        "append": appending,
        "context": memory.context("s"),
        "unknown context": memory.context("unknown"),
        "flush": flush(),
        "history": memory.history("s"),
        "expand": memory.expand("s", 1, 2),
        "sessions": memory.sessions(),
        "stats": memory.stats("s"),
        "pin": memory.pin("s", "text"),
        "unpin": memory.unpin("s", "name"),
        "pins": memory.pins("s"),
        "configure": memory.configure("s", Policy()),
        "notes": memory.notes(session_id="s"),
        "add_note": memory.add_note("text", session_id="s"),
        "remove_note": memory.remove_note("id", session_id="s"),
        "rewind": memory.rewind("s", before=message_id),
        "delete_messages": memory.delete_messages("s", [message_id]),
        "delete": memory.delete("other"),
        "delete_user": memory.delete_user("u"),
    }
    return dict(zip(calls, await asyncio.gather(*calls.values(), return_exceptions=True), strict=True))


async def prepared(memory):
    ids = (await memory.append("s", rounds(1))).ids
    await memory.flush("s", until="summarized")
    await memory.context("s")
    return ids[0]


@pytest.mark.system
async def test_with_mongodb_frozen_the_chat_goes_on_and_every_other_call_ends(memory, spawn, mongo_server):
    worker = spawn()
    message_id = await prepared(memory)
    with frozen(mongo_server):
        ended = await outcomes(memory, message_id, flush_follows_append=True)
        assert (await memory.context("s")).messages == [*rounds(1), user("meanwhile")]
    assert ended.pop("append").ids
    assert ended.pop("context").degraded == []
    assert ended.pop("unknown context").degraded == ["mongodb_unavailable"]
    assert isinstance(ended.pop("flush"), FlushTimeout)
    assert {name: type(error) for name, error in ended.items()} == dict.fromkeys(ended, Unavailable)

    await persistently(lambda: memory.flush("s"))
    assert await transcript(memory, "s") == [*rounds(1), user("meanwhile")]
    assert worker.running


@pytest.mark.system
async def test_with_redis_frozen_every_call_ends_and_a_worker_still_stops(memory, spawn, redis_server):
    worker = spawn()
    message_id = await prepared(memory)
    with frozen(redis_server):
        os.kill(worker.pid, signal.SIGTERM)
        ended = await outcomes(memory, message_id)
        await eventually(lambda: worker.returncode == 0)
    assert {name: type(error) for name, error in ended.items()} == dict.fromkeys(ended, Unavailable)

    # The append may have reached Redis all the same: its key makes the retry safe.
    await memory.append("s", [user("meanwhile")], idempotency_key="k")
    assert await transcript(memory, "s") == [*rounds(1), user("meanwhile")]


async def test_closing_a_client_beside_a_frozen_mongodb_does_not_block_the_loop(urls, mongo_server):
    memory = Memory(*urls)
    await memory.sessions()
    with frozen(mongo_server):
        closing = asyncio.create_task(memory.close())
        await asyncio.sleep(0.05)
        # Had it blocked the loop, the driver would have given up on the server before this line.
        waiting = not closing.done()
    await closing
    assert waiting

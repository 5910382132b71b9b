"""Waiting for the workers."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from memory_store.erasure.purge import finish_erasure
from memory_store.errors import Conflict, FlushTimeout, InvalidInput
from memory_store.session.open import open_session
from memory_store.session.rules import Caller
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.receipts import Receipt
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores
from memory_store.user_memory.catch_up import catch_up

STAGES = ("archived", "summarized", "profiled")


async def flush(stores: Stores, caller: Caller, until: str, timeout: float) -> None:
    if until not in STAGES:
        raise InvalidInput(f"until must be one of {', '.join(STAGES)}")
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not timeout >= 0:
        raise InvalidInput("timeout must be a number of seconds from 0 up")
    key = caller.ref.key
    deadline = time.monotonic() + timeout

    async def wait(stage: str, busy: Callable[[], Awaitable[bool]]) -> None:
        pause = 0.001
        while await busy():
            if time.monotonic() >= deadline:
                cause = await _why_late(stores, key)
                raise FlushTimeout(f"the session was not {stage} within {timeout:g} s. {cause}")
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, 0.05)

    receipts = stores.receipts.of(key)
    state = await stores.live.state(key)
    if state is None or ((caller.user or caller.agent) and not _is_claimed(state, caller)):
        _, state = await open_session(stores, caller, claim=until == "profiled")
    caller.check(state)
    last_append = state.last_append

    async def unarchived() -> bool:
        now = await stores.live.state(key)
        return now is not None and "" < now.oldest_pending <= last_append

    await wait("archived", unarchived)
    if receipts:
        await _check_archived(stores, key, receipts)
    if until != "archived":
        await wait("summarized", lambda: stores.work.make_due_now(("archive", "compact", "index"), key))
    if until == "profiled":
        doc = await stores.sessions.get(key)
        if doc.erasure.former_scopes:  # it has just been given an agent, for whom it is to be read again
            await finish_erasure(stores, key)
            doc = await stores.sessions.get(key)

        async def unprofiled() -> bool:
            await stores.work.make_due_now(("profile",), key)
            now = await stores.sessions.get(key)
            is_wanted = now.generation == doc.generation and now.user_memory.profile_wanted >= doc.last_seq
            # The job clears `profile_wanted` last of all. After later appends, another flush may keep it set.
            return is_wanted and (now.last_seq == doc.last_seq or not _is_read(now, doc.last_seq))

        if doc.current_policy.strategy != "window" and doc.last_seq and not _is_read(doc, doc.last_seq):
            await stores.sessions.want_profiled(doc)
            await stores.work.wake("profile", [key])
            await wait("profiled", unprofiled)
        await catch_up(stores, key)


def _is_read(doc: SessionDoc, seq: int) -> bool:
    """Whether the session has surely been read up to a seq. Only a worker knows if an LLM is to read it."""
    is_profiled = doc.user_memory.profiled >= seq
    if doc.compaction.usage.get("llm_calls"):
        return doc.notes().read >= seq and (is_profiled or not doc.adds_user_notes)
    return is_profiled and doc.adds_user_notes


async def _check_archived(stores: Stores, key: str, receipts: set[Receipt]) -> None:
    """Raise if MongoDB lacks any of these appends, now that Redis has none of them waiting.

    Each loss is reported once, so that the caller can send the messages again and flush.
    """
    doc = await stores.sessions.get(key)
    places = await stores.messages.places(doc, [receipt.message_id for receipt in receipts])
    missing = [receipt for receipt in receipts if receipt.message_id not in places]
    lost = set()
    if missing:
        # An erased message leaves a tombstone. A deleted session leaves only the time of its deletion.
        refused = await stores.refused.among(key, [receipt.message_id for receipt in missing])
        deleted = (await stores.sessions.get(key)).erasure.deleted
        lost = {receipt.message_id for receipt in missing if int(receipt.stamp) > deleted} - refused
    stores.receipts.remove(key, receipts)
    if lost:
        raise Conflict(
            f"Redis lost {len(lost):,} of this client's appends to the session before they were archived, as "
            "when it is wiped or fails over: compare with `history`, and append the missing messages again"
        )


async def _why_late(stores: Stores, key: str) -> str:
    if failure := await stores.work.last_failure(key):
        return f"The last error: {failure.cause}"
    if await stores.work.has_worker():
        return "The workers are still busy, and report no error for it: allow more time."
    return "Is a worker running?"


def _is_claimed(state: SessionState, caller: Caller) -> bool:
    return state.verified and bool(state.owner or not caller.user) and bool(state.agent or not caller.agent)

"""Calls that only look at a session check its owner and its agent, and give it neither."""

import pytest

from memory_store import Forbidden
from memory_store.names import session_ref
from memory_store.storage.redis import keys
from tests.support.chat import rounds

BROWSING = {
    "history": lambda memory, **who: memory.history("s", **who),
    "expand": lambda memory, **who: memory.expand("s", 1, 2, **who),
    "stats": lambda memory, **who: memory.stats("s", **who),
    "pins": lambda memory, **who: memory.pins("s", **who),
    "notes": lambda memory, **who: memory.notes(session_id="s", **who),
    "search": lambda memory, **who: memory.search("word", session_id="s", **who),
    "tools": lambda memory, **who: memory.tools("s", **who).run("search_memory", {"query": "word"}),
    "flush": lambda memory, **who: memory.flush("s", **who),
}


@pytest.mark.parametrize("call", BROWSING)
@pytest.mark.parametrize("expired", [False, True])
async def test_browsing_claims_nothing(memory, raw_redis, call, expired):
    await memory.append("s", rounds(1))
    await memory.sessions()  # which archives
    if expired:
        raw_redis.delete(*keys.session(session_ref("default", "s").key))
    await BROWSING[call](memory, user_id="operator", agent_id="console")

    assert (await memory.context("s", user_id="u", agent_id="tutor")).messages == rounds(1)
    for who in ({"user_id": "operator"}, {"agent_id": "console"}):
        with pytest.raises(Forbidden):
            await BROWSING[call](memory, **who)

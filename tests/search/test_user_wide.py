"""Recall across a user's sessions reads only what has changed, and still sees every change."""

from datetime import timedelta

import pytest

from memory_store import Policy
from memory_store.search import user_index
from tests.search.helpers import recalled
from tests.support.chat import user
from tests.support.costs import metered, open_services, run_due

QUERY = "Where is the kayak moored?"
OWNER = {"user_id": "u", "agent_id": "bot"}


@pytest.fixture
async def services(urls):
    async with open_services(urls, idle_after=0.000001) as services:
        yield services


@pytest.fixture
async def warm(connect, services):
    """A reader that has the user's index, and another client."""
    reader, other = await connect(policy=Policy(strategy="window")), await connect()
    await other.append("old", [user("The kayak is moored at Elm Quay.")], **OWNER)
    await run_due(services, "archive", "index")
    assert "Elm Quay" in await ask(reader)
    return reader, other


async def ask(memory, session="new"):
    return recalled(await memory.context(session, query=QUERY, **OWNER))


async def test_a_chat_goes_on_with_one_command(warm, services, raw_redis, raw_mongo):
    reader, _ = warm
    for _ in range(2):
        await reader.append("new", [user("The kayak has a red paddle.")], **OWNER)
        await run_due(services, "archive", "index")
        with metered(raw_redis, raw_mongo) as cost:
            assert "Elm Quay" in await ask(reader)
        assert (cost.redis, cost.mongo) == (1, 0)
    assert "red paddle" in await ask(reader, "third")


async def test_a_new_session_reads_no_more_however_many_others_there_are(
    warm, services, raw_redis, raw_mongo, monkeypatch
):
    monkeypatch.setattr(user_index, "DATE_LAG", timedelta(0))  # or all of this test's writes would be recent
    reader, other = warm
    documents = []
    for size in (3, 15):
        for number in range(size):
            await other.append(f"{size} {number}", [user(f"The kayak is {number} years old.")], **OWNER)
        await run_due(services, "archive", "index")
        await ask(reader)
        await ask(reader, f"{size} 0")
        await other.append("old", [user(f"The kayak is moored at pier {size}.")])
        await run_due(services, "archive", "index")
        with metered(raw_redis, raw_mongo) as cost:
            assert f"pier {size}" in await ask(reader, f"new {size}")
            assert len(await reader.search("pier", limit=1, **OWNER)) == 1
        documents.append(cost.documents)
    assert documents[1] - documents[0] < 6


@pytest.mark.parametrize("session", ["old", "another"])
@pytest.mark.parametrize("archived", [False, True])
async def test_an_append_to_another_session_is_found_at_once(warm, services, session, archived):
    reader, other = warm
    for place in ("Oak Pier", "Ash Dock"):  # the second append names no owner
        owner = OWNER if (session, place) == ("another", "Oak Pier") else {}
        await other.append(session, [user(f"The kayak is moored at {place} now.")], **owner)
        if archived:
            await run_due(services, "archive")
        assert place in await ask(reader)


@pytest.mark.parametrize("change", ["delete", "rewind", "delete_user", "configure", "forget", "hand over"])
@pytest.mark.parametrize("expired", [False, True])
async def test_what_another_process_erases_or_hides_is_gone_at_once(warm, raw_redis, change, expired):
    reader, other = warm
    (entry,) = (await other.history("old")).items
    if expired:
        raw_redis.delete(*raw_redis.keys(f"memory:s:{other._caller('old', None, None).ref.key}:*"))
    assert "Elm Quay" in await ask(reader)
    await {
        "delete": lambda: other.delete("old"),
        "rewind": lambda: other.rewind("old", before=entry.id),
        "delete_user": lambda: other.delete_user("u"),
        "configure": lambda: other.configure("old", Policy(user_memory="off")),
        "forget": lambda: other.forget("Elm Quay", user_id="u"),
        "hand over": lambda: other.update_session("old", agent_id="maria"),
    }[change]()
    assert "Elm Quay" not in await ask(reader)
    assert await reader.search(QUERY, **OWNER) == []

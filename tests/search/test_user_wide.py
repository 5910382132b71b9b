"""Recall across a user's sessions reuses their listing, and still sees every change."""

import pytest

from memory_store import Policy
from memory_store.storage.mongo.sessions import Sessions
from tests.search.helpers import recalled
from tests.support.chat import user

QUERY = "Where is the kayak moored?"


@pytest.fixture
async def warm(connect, start_worker, monkeypatch):
    """A reader that has listed the sessions, another client, and the listings that are made from now on."""
    reader, other = await connect(policy=Policy(strategy="window")), await connect()
    worker = await start_worker()
    await other.append("old", [user("The kayak is moored at Elm Quay.")], user_id="u")
    await other.flush("old", until="profiled")
    await worker.stopped()
    assert "Elm Quay" in await ask(reader)
    of_user, listings = Sessions.of_user, []

    async def counting(self, key, **changed):
        if not changed:
            listings.append(key)
        return await of_user(self, key, **changed)

    monkeypatch.setattr(Sessions, "of_user", counting)
    return reader, other, listings


async def ask(memory, session="new"):
    return recalled(await memory.context(session, user_id="u", query=QUERY))


async def test_a_chat_goes_on_without_another_listing(warm):
    reader, _, listings = warm
    await reader.append("new", [user("The kayak has a red paddle.")], user_id="u")
    assert "Elm Quay" in await ask(reader)
    assert "red paddle" in await ask(reader, "third")
    assert listings == []


@pytest.mark.parametrize("archived", [False, True])
async def test_an_append_to_another_session_is_found_at_once(warm, start_worker, archived):
    reader, other, _ = warm
    await other.append("old", [user("The kayak is moored at Oak Pier now.")])
    if archived:
        await start_worker()
        await other.flush("old")
    assert "Oak Pier" in await ask(reader)


@pytest.mark.parametrize("change", ["delete", "delete_user", "configure"])
async def test_what_another_process_erases_or_hides_is_gone_at_once(warm, change):
    reader, other, _ = warm
    if change == "configure":
        await other.configure("old", Policy(user_memory="off"))
    else:
        await (other.delete("old") if change == "delete" else other.delete_user("u"))
    assert "Elm Quay" not in await ask(reader)

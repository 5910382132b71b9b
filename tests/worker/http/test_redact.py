"""Secrets over HTTP and MCP, with and without the server's `redact` setting."""

import pytest

from memory_store import InvalidInput
from tests.notes.helpers import texts
from tests.support.chat import transcript, user
from tests.worker.http.test_mcp import host, use

CARD = "4111 1111 1111 1111"


def without_names(text):
    return text.replace("Mateo", "[name]")


async def test_the_setting_keeps_secrets_out_of_the_stores(start_server, memory):
    api = await start_server(redact="secrets")
    said = f"Card {CARD}, order A-12345"
    await api.call("append", session_id="s", messages=[user(said)], metadata={"raw": said}, policy={})
    await api.call("pin", session_id="s", text=said, name="card")
    (entry,) = (await memory.history("s")).items
    stored = "Card [redacted], order A-12345"
    assert (entry.message, entry.metadata) == (user(stored), {"raw": stored})
    assert await memory.pins("s") == {"card": stored}


async def test_a_function_of_ones_own_covers_calls_tools_and_mcp(start_server, memory):
    api = await start_server(redact=f"{__name__}:without_names")
    await api.call("append", session_id="s", messages=[user("I am Mateo.")])
    await api.call("add_note", user_id="a", text="Mateo cooks.")
    await api.call("run_tool", user_id="b", write=True, name="remember", arguments={"text": "Mateo runs."})
    async with host(f"{api.url}/mcp?user=c") as client:
        await use(client, "remember", text="Mateo swims.")
    assert await transcript(memory, "s") == [user("I am [name].")]
    notes = [await texts(memory, user_id=name) for name in "abc"]
    assert notes == [["[name] cooks."], ["[name] runs."], ["[name] swims."]]


@pytest.mark.parametrize("name", ["true", "json", "json:missing", "two words"])
async def test_a_setting_that_names_no_function_stops_the_server(start_server, name):
    with pytest.raises(InvalidInput, match="MEMORY_REDACT must be"):
        await start_server(redact=name)


async def test_by_default_mcp_redacts_what_it_shows_and_remembers(api, memory, worker):
    said = user(f"For the hotel booking, my card is {CARD}.")
    await api.call("append", session_id="trip", messages=[said], user_id="ana")
    await memory.flush("trip")
    async with host(f"{api.url}/mcp?user=ana") as client:
        found = await use(client, "search_memory", query="hotel booking card")
        session = found.partition("session ")[2].split()[0].rstrip(",]")
        expanded = await use(client, "expand_memory", first=1, session=session)
        await use(client, "remember", text=f"Pays with the card {CARD}.")
        listed = await use(client, "list_notes")
    for shown in (found, expanded, listed, " ".join(await texts(memory, user_id="ana"))):
        assert "[redacted]" in shown
        assert "4111" not in shown
    assert await transcript(memory, "trip") == [said]

"""Metadata, hand-overs and exact ids over HTTP."""

from tests.support.chat import user
from tests.worker.http.helpers import refusal

METADATA = {"$where": {"$ne": 1}, "a.b\0\ud83d": 2**70, "open": True}


async def test_a_ticket_is_tagged_handed_over_and_found(api):
    await api.call("append", session_id="s", user_id="ann", agent_id="bot", messages=[user("发票INV-42")])
    info = await api.call("update_session", session_id="s", agent_id="maria", metadata=METADATA | {"x": None})
    assert (info["agent_id"], info["metadata"]) == ("maria", METADATA)
    assert (await api.call("sessions", where=METADATA, mentions="inv-42", agent_id="maria"))["items"] == [
        info
    ]
    assert (await api.call("sessions", where={"open": 1}))["items"] == []
    assert refusal(await api.attempt("update_session", session_id="s", user_id="bo", metadata={}))[0] == 403
    for arguments in ({"where": "open"}, {"mentions": {"$ne": ""}}, {"speaker_id": 7}):
        assert refusal(await api.attempt("sessions", **arguments)) == (422, "invalid_input")


async def test_a_users_tools_cannot_look_up_another_users_id(api):
    await api.call("append", session_id="hers", user_id="ann", messages=[user("INV-42 is overdue.")])
    await api.call("append", session_id="his", user_id="bo", messages=[user("Hello.")])
    for arguments in ({"query": "INV-42"}, {"query": "INV-42", "mentions": "INV-42"}):
        answer = await api.call("run_tool", user_id="bo", name="search_memory", arguments=arguments)
        assert "overdue" not in answer["content"]

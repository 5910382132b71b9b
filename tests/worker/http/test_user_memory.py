"""The profile and forgetting, over HTTP."""

from tests.support.chat import user


async def test_a_subject_is_forgotten_and_leaves_the_profile(api):
    said = user("My address is 12 Elmhurst Lane.")
    await api.call("append", session_id="s", user_id="u", messages=[said])
    note = await api.call("add_note", text="12 Elmhurst Lane", key="address", user_id="u")
    assert await api.call("profile", user_id="u") == {"profile": {"address": "12 Elmhurst Lane"}}
    covered = await api.call("forget", about="my address", user_id="u")
    assert covered["notes"] == [note]
    assert [(each["session_id"], each["message"]) for each in covered["messages"]] == [("s", said)]
    assert await api.call("profile", user_id="u") == {"profile": {}}
    assert await api.call("search", query="Elmhurst", user_id="u") == {"items": []}
    assert await api.call("unforget", user_id="u") == {"notes": [], "messages": []}

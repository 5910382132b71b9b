"""`search`, over HTTP."""

from memory_store.search import build
from tests.support.chat import user


async def test_a_search_of_an_incomplete_index_says_so(api, monkeypatch):
    monkeypatch.setattr(build, "FULL", 1)
    monkeypatch.setattr(build, "ALLOWANCE", 2)
    await api.call("append", session_id="s", messages=[user(f"Parcel {number}") for number in range(3)])
    reply = await api.call("search", session_id="s", query="parcel")
    assert ({hit["seq"] for hit in reply["items"]}, reply["degraded"]) == ({2, 3}, ["index_incomplete"])

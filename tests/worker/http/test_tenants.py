"""A key's calls on its whole namespace."""

import json

import httpx
import pytest

from memory_store import Unavailable
from tests.support.chat import rounds, user
from tests.worker.http.helpers import KEYS, KEYS_SETTING, bearer, refusal

ODD = user("订单\u2028\x85\0\ud83d", trace={"$ref": 10**30})


async def exported(api, **arguments):
    response = await api.attempt("export", **arguments)
    assert (response.status_code, response.headers["content-type"]) == (200, "application/x-ndjson")
    return [json.loads(line) for line in response.text.splitlines()]


@pytest.mark.system
async def test_a_key_lists_exports_and_erases_its_own_namespace_only(start_server):
    api = await start_server(http_keys=KEYS_SETTING)
    for name in ("users", "usage", "export", "delete_namespace"):
        assert refusal(await api.attempt(name)) == (401, "unauthorized")
    for key in KEYS.values():
        api.headers.update(bearer(key))
        await api.call("append", session_id="s", user_id="u", messages=[ODD, *rounds(400)])
        await api.call("add_note", user_id="noted", agent_id="coach", text="Runs daily.")
    for key in KEYS.values():
        api.headers.update(bearer(key))
        first = await api.call("users", limit=1)
        assert first["items"] == [{"user_id": "noted", "sessions": 0, "notes": 1, "active_at": None}]
        assert [each["user_id"] for each in (await api.call("users", cursor=first["next"]))["items"]] == ["u"]
        (day,) = (await api.call("usage"))["items"]
        assert day["messages"] == 801
        assert (await api.call("usage", since=day["day"], until=day["day"]))["items"] == [day]

        session, noted = await exported(api)
        assert (session["messages"], len(session["details"])) == ([ODD, *rounds(400)], 801)
        assert (noted["user_id"], noted["agent_id"], noted["notes"][0]["text"]) == (
            "noted",
            "coach",
            "Runs daily.",
        )
        assert await exported(api, session_ids=["s"]) == await exported(api, user_id="u") == [session]
        assert await exported(api, session_ids=[]) == []
        assert await api.call("delete_namespace") == {}
        assert await exported(api) == []


async def test_bad_arguments_are_refused(api):
    await api.call("append", session_id="s", messages=rounds(1))
    for day in ("yesterday", "2026-02-30", 20260101, "2026-01-01T00:00:00Z"):
        assert refusal(await api.attempt("usage", since=day)) == (422, "invalid_input")
    for arguments in (
        *({"session_ids": ids} for ids in (["s", "unknown"], "s", [7])),
        {"session_ids": ["s"], "user_id": "u"},
        {"user_id": ""},
    ):
        assert refusal(await api.attempt("export", **arguments)) == (422, "invalid_input")
    assert refusal(await api.attempt("delete_namespace", namespace="other")) == (422, "invalid_input")


async def test_an_export_that_fails_halfway_does_not_pass_for_a_whole_one(api, monkeypatch):
    await api.call("append", session_id="s", user_id="u", messages=rounds(400))

    async def fail(*_):
        raise Unavailable("MongoDB is unavailable")

    monkeypatch.setattr("memory_store.export.records_of", fail)
    with pytest.raises(httpx.RemoteProtocolError):
        await api.attempt("export")

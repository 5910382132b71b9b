"""`configure_namespace` over HTTP."""

from tests.worker.http.helpers import KEYS, KEYS_SETTING, bearer, refusal

NOTHING = {"max_age": None, "max_bytes": None, "profile_keys": {}}


async def test_a_field_that_is_left_out_stays_and_null_lifts_it(api):
    given = {"max_age": 86_400, "max_bytes": 1 << 20, "profile_keys": {"plan": "Their plan"}}
    assert await api.call("configure_namespace", **given) == given
    assert await api.call("configure_namespace", max_bytes=None) == given | {"max_bytes": None}
    for bad in ({"max_age": "P1D"}, {"max_age": True}, {"max_bytes": 1}, {"profile_keys": []}):
        assert refusal(await api.attempt("configure_namespace", **bad)) == (422, "invalid_input")
    await api.call("configure_namespace", max_bytes=1 << 20)
    await api.call("delete_namespace")
    assert await api.call("namespace_settings") == NOTHING


async def test_a_key_can_lower_its_namespaces_bytes_but_in_no_way_raise_them(start_server, memory):
    api = await start_server(http_keys=KEYS_SETTING)
    name, key = next(iter(KEYS.items()))
    api.headers.update(bearer(key))
    await api.call("configure_namespace", max_bytes=None, max_age=60)
    await memory.with_namespace(name).configure_namespace(max_bytes=50_000)
    for limit in (50_001, None):
        assert refusal(await api.attempt("configure_namespace", max_bytes=limit, max_age=5)) == (
            403,
            "forbidden",
        )
    for limit in (50_000, 20_000):
        assert await api.call("configure_namespace", max_bytes=limit) == NOTHING | {
            "max_age": 60,
            "max_bytes": limit,
        }
    await api.call("delete_namespace")
    assert await api.call("namespace_settings") == NOTHING | {"max_bytes": 20_000}
    full = await api.attempt("append", session_id="s", messages=[{"role": "user", "content": "word " * 4000}])
    assert (refusal(full), full.headers["retry-after"]) == ((429, "backlog_full"), "1")

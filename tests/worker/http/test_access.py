"""Keys, namespaces, and the rules for a server without keys."""

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ValidationError

from memory_settings import Settings
from memory_store import InvalidInput
from memory_worker.http.server import open_server
from tests.support.chat import transcript, user
from tests.worker.http.helpers import HEAD, KEYS, KEYS_SETTING, bearer, refusal, unfinished

SHOP, BANK = map(bearer, KEYS.values())
METRICS_KEY = "metrics-key-0123456789"


@pytest.fixture
async def keyed(start_server):
    return await start_server(http_keys=KEYS_SETTING, http_metrics_key=METRICS_KEY)


async def samples(api, headers=None):
    response = await api.get("/metrics", headers=headers)
    assert response.status_code == 200
    return [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]


def requests_in(found):
    counts = (s for s in found if s.name == "memory_http_request_seconds_count")
    return {(s.labels["namespace"], s.labels["route"], s.labels["status"]): s.value for s in counts}


async def test_a_key_sees_only_its_namespace(keyed, memory):
    await keyed.call("append", headers=SHOP, session_id="s", user_id="u", messages=[user("shop's")])
    assert (await keyed.call("context", headers=BANK, session_id="s"))["messages"] == []
    assert (await keyed.call("sessions", headers=BANK))["items"] == []
    await keyed.call("append", headers=BANK, session_id="s", messages=[user("bank's")], policy={})
    await keyed.call("delete_user", headers=BANK, user_id="u")
    assert await transcript(memory.with_namespace("shop"), "s") == [user("shop's")]
    assert await transcript(memory.with_namespace("银行"), "s") == [user("bank's")]
    assert await transcript(memory, "s") == []


@pytest.mark.parametrize("keys", [None, KEYS["shop"]])
async def test_no_key_or_a_bare_one_gets_the_namespace_of_the_settings(start_server, memory, keys):
    api = await start_server(namespace="mine", http_keys=keys)
    await api.call("append", headers=SHOP, session_id="s", messages=[user("a")])
    assert await transcript(memory.with_namespace("mine"), "s") == [user("a")]


async def test_every_call_needs_a_key(keyed):
    paths = [path for path in (await keyed.get("/openapi.json")).json()["paths"] if path.startswith("/v1")]
    assert len(paths) > 15
    for path in paths:
        assert refusal(await keyed.post(path, json={})) == (401, "unauthorized")
    key = KEYS["shop"]
    for wrong in (
        "",
        "Bearer",
        key,
        f"Basic {key}",
        f"Bearer {key[:-1]}",
        f"Bearer {key}é",
        f"Bearer {METRICS_KEY}",
    ):
        response = await keyed.attempt("sessions", headers={"Authorization": wrong.encode()})
        assert refusal(response) == (401, "unauthorized")
        assert response.headers["www-authenticate"] == "Bearer"
    await keyed.call("sessions", headers={"Authorization": f"bearer {key}", "Host": "memory.example"})
    for path in ("/health", "/ready", "/"):
        assert (await keyed.get(path)).status_code == 200


async def test_metrics_show_a_key_its_own_requests_and_the_metrics_key_everything(keyed):
    for _ in range(2):
        await keyed.call("append", headers=SHOP, session_id="s", messages=[user("a")])
    await keyed.attempt("context", headers=BANK)
    assert refusal(await keyed.get("/metrics")) == (401, "unauthorized")

    own = await samples(keyed, BANK)
    assert {sample.labels.get("namespace") for sample in own} == {"银行"}
    assert requests_in(own) == {("银行", "/v1/context", "422"): 1}
    everything = await samples(keyed, bearer(METRICS_KEY))
    assert requests_in(everything).items() >= {("shop", "/v1/append", "200"): 2, **requests_in(own)}.items()
    assert [sample.value for sample in everything if sample.name == "memory_backlog_messages"] == [2]


async def test_callers_cannot_add_series_to_the_metrics(api):
    for index in range(3):
        await api.get(f"/nothing/{index}")
        await api.call("context", session_id=f"s{index}")
    found = await samples(api)
    assert requests_in(found) == {("", "other", "404"): 3, ("default", "/v1/context", "200"): 3}
    assert "memory_workers" in {sample.name for sample in found}


@pytest.mark.parametrize(
    "keys",
    [
        "shop:secret",
        ":secret-0123456789",
        "secret 0123456789",
        "a:secret-0123456789,b:secret-0123456789",
        " ",
    ],
)
def test_a_bad_list_of_keys_is_refused_without_quoting_one(keys):
    with pytest.raises(ValidationError, match=r"entry \d") as caught:
        Settings(http_keys=keys)
    assert "secret" not in str(caught.value)


def test_settings_do_not_print_their_keys():
    assert "0123456789" not in repr(Settings(http_keys=KEYS_SETTING, http_metrics_key=METRICS_KEY))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0"])
async def test_without_keys_the_server_listens_only_on_loopback(urls, host):
    with pytest.raises(InvalidInput, match="MEMORY_HTTP_KEYS"):
        async with open_server(Settings(http_metrics_key=METRICS_KEY), *urls, None, host=host, port=0):
            pass


async def test_without_keys_other_sites_are_refused(api, memory):
    await memory.append("s", [user("a")])
    for headers in (
        {"Host": "site.example"},
        {"Host": "localhost.site.example", "Origin": "http://localhost.site.example"},
        {"Host": "127.0.0.1.site.example:80"},
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ):
        assert refusal(await api.attempt("delete", headers=headers, session_id="s")) == (403, "cross_site")
        for path in ("/", "/metrics"):
            assert refusal(await api.get(path, headers=headers)) == (403, "cross_site")
    preflight = await api.options("/v1/delete", headers={"Origin": "https://site.example"})
    assert refusal(preflight) == (403, "cross_site")
    assert not [name for name in preflight.headers if name.startswith("access-control")]
    assert await transcript(memory, "s") == [user("a")]


async def test_without_keys_its_own_page_tunnels_and_links_get_in(api):
    await api.call("sessions", headers={"Origin": api.url, "Sec-Fetch-Site": "same-origin"})
    for host in ("localhost:9000", "[::1]:9000"):
        await api.call("sessions", headers={"Host": host, "Origin": f"http://{host}"})
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert (await api.get("/", headers=link)).status_code == 200


@pytest.mark.parametrize(
    "name",
    [
        *("X-Forwarded-For", "Forwarded", "X-Real-IP", "X-Forwarded-Host", "X-Forwarded-Proto", "Via"),
        *("CF-Connecting-IP", "True-Client-IP", "X-Original-Forwarded-For", "X-Envoy-External-Address"),
    ],
)
async def test_without_keys_every_route_refuses_a_proxy(api, name):
    posts = ("/v1/export", "/v1/sessions", "/inspector/sessions", "/mcp?user=ana")
    gets = ("/", "/metrics", "/openapi.json", "/health", "/ready")
    for method, path in (*(("POST", path) for path in posts), *(("GET", path) for path in gets)):
        response = await api.request(method, path, json={}, headers={name: "203.0.113.7"})
        assert refusal(response) == (403, "cross_site")
        assert "MEMORY_HTTP_KEYS" in response.text


async def test_without_keys_a_proxy_that_adds_no_header_is_known_by_its_protocol(api):
    async with unfinished(api, HEAD.replace(b"1.1", b"1.0") + b"Content-Length: 2\r\n\r\n{}") as reader:
        reply = await reader.read()
    assert reply.startswith(b"HTTP/1.1 403")
    assert b"MEMORY_HTTP_KEYS" in reply


async def test_with_keys_a_proxy_gets_in(keyed):
    await keyed.call("sessions", headers=SHOP | {"X-Forwarded-For": "203.0.113.7", "Via": "1.1 proxy"})

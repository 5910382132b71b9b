"""Each call over HTTP does what the client's does."""

import inspect
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest

from memory_store import Conflict, Memory, Note, Page, Policy
from memory_store.service import UNCHANGED
from memory_store.signatures import Ids, Owner
from tests.formats.rules import assert_accepted
from tests.formats.talk import FORMATS, tool_round
from tests.support.chat import assistant, rounds, system, transcript, user, words
from tests.worker.http.helpers import refusal

ODD_IDS = ["a/b", "a%2Fb", ".", "..", "a/../b", "%", "a\0b", " a ", "会话?#&", "\ud83d", "😀" * 256]


async def test_every_call_of_the_client_is_offered_with_its_arguments_and_defaults(api):
    document = (await api.get("/openapi.json")).json()
    calls = dict(inspect.getmembers(Memory, inspect.iscoroutinefunction))
    for name in {name for name in calls if not name.startswith("_")} - {"close"}:
        body = document["paths"][f"/v1/{name}"]["post"]["requestBody"]["content"]["application/json"]
        schema = document["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
        offered = {
            field: inspect.Parameter.empty if field in schema.get("required", ()) else rules.get("default")
            for field, rules in schema["properties"].items()
        }
        _, *parameters = inspect.signature(calls[name]).parameters.values()
        own = {"policy": None} if name == "append" else {}
        # JSON has no value for "unchanged", so such a field has no default.
        defaults = {each.name: None if each.default is UNCHANGED else each.default for each in parameters}
        assert offered == defaults | own, name


@dataclass
class Visit:
    namespace: str
    session_id: str
    at: datetime


async def test_a_new_method_of_the_client_is_served_and_documented(start_server, monkeypatch):
    async def list_visits(
        self, ids: Ids, *, at: datetime | None = None, user_id: Owner = None, fail: bool = False
    ) -> Page[Visit]:
        """Who came.

        Args:
            at: When they
                came.

        Raises:
            Conflict: If asked to.
        """
        if fail:
            raise Conflict("asked to")
        return Page([Visit(self.namespace, name, at.astimezone(UTC)) for name in ids], None)

    monkeypatch.setattr(Memory, "list_visits", list_visits, raising=False)
    api = await start_server(namespace="shop")
    assert await api.call("list_visits", ids=["s"], at="2025-03-01T09:30:00+08:00") == {
        "items": [{"namespace": "shop", "session_id": "s", "at": "2025-03-01T01:30:00+00:00"}],
        "next": None,
    }
    assert refusal(await api.attempt("list_visits", ids=[], fail=True)) == (409, "conflict")
    for wrong in ({}, {"ids": [], "fail": "no"}, {"ids": [], "other": 1}):
        assert refusal(await api.attempt("list_visits", **wrong)) == (422, "invalid_input")

    document = (await api.get("/openapi.json")).json()
    operation, schemas = document["paths"]["/v1/list_visits"]["post"], document["components"]["schemas"]
    assert operation["description"] == "Who came."
    assert "409" in operation["responses"]
    assert schemas["ListVisits"]["properties"]["at"]["description"] == "When they came."
    assert schemas["ListVisits"]["properties"]["ids"]["maxItems"] == 10_000
    assert schemas["VisitPage"]["required"] == ["items", "next"]


async def test_a_reply_leaves_out_the_fields_of_a_note_that_this_release_does_not_know(api, monkeypatch):
    source = {"session_id": "s", "first": 1, "last": 2}
    known = {"id": "n", "section": "goals", "text": "Tea.", "at": datetime.now(UTC), "origin": "llm"}

    async def notes(self, **_):
        return [Note(**known, sources=[source | {"newer": 1}], newer=1)]

    monkeypatch.setattr(Memory, "notes", notes)
    (note,) = (await api.call("notes", user_id="u"))["items"]
    assert note.keys() == Note.model_fields.keys()
    assert note["sources"] == [source]


async def test_a_context_is_the_clients(api, memory):
    await api.call("append", session_id="s", messages=[system("Be brief."), *rounds(30)])
    arguments = {"max_tokens": 300, "instructions": "用中文回答。", "tools": [{"type": "function"}]}
    served = await api.call("context", session_id="s", **arguments)
    own = await memory.context("s", **arguments)
    coverage = served.pop("coverage")
    assert served.pop("request") is None  # for chat, it would only repeat the messages
    assert served == {name: getattr(own, name) for name in served}
    assert coverage == {name: [list(span) for span in getattr(own.coverage, name)] for name in coverage}
    assert served["budget"] == 300
    assert coverage["omitted"]


@pytest.mark.parametrize("name", FORMATS[1:])
async def test_each_format_goes_in_and_comes_out(api, memory, name):
    talk = tool_round(name, "订单 A-1 在哪里？", thought=40)
    await api.call("append", session_id="s", messages=talk)
    assert [entry["message"] for entry in (await api.call("history", session_id="s"))["items"]] == talk
    assert (await api.call("context", session_id="s", format=name))["messages"] == talk
    rules = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    for other in FORMATS[1:]:
        served = await api.call("context", session_id="s", format=other, instructions=rules)
        assert served["request"] == (await memory.context("s", format=other, instructions=rules)).request
        assert_accepted(other, served["request"])
    refused = await api.post("/v1/context", json={"session_id": "s", "format": "claude"})
    assert refused.status_code == 422
    assert "format must be one of" in refused.text


@pytest.mark.system
async def test_ids_and_names_may_hold_any_characters(api, memory):
    for index, name in enumerate(ODD_IDS):
        await api.call("append", session_id=name, user_id=name, messages=[user(f"text {index}")])
        assert await api.call("pin", session_id=name, name=name, text="pinned") == {"name": name}
    for index, name in enumerate(ODD_IDS):
        assert await transcript(memory, name, user_id=name) == [user(f"text {index}")]
        assert await api.call("pins", session_id=name) == {"pins": {name: "pinned"}}
        (listed,) = (await api.call("sessions", user_id=name))["items"]
        assert (listed["session_id"], listed["user_id"]) == (name, name)
        assert (await api.call("stats", session_id=name))["user_id"] == name


@pytest.mark.parametrize(
    "fields",
    [
        {"content": "half \ud83d, NUL \0, 中文"},
        {"big": 10**40 + 1, "low": -(2**63) - 1, "small": 1e-320, "whole": 1.0},
        {"\udc00": {"$ref": "a", "$id": [None, True]}, "name": None},
    ],
)
async def test_messages_and_metadata_come_back_as_given(api, memory, fields):
    message, at = user("text") | fields, "2025-03-01T09:30:00+08:00"
    appended = await api.call(
        "append", session_id="s", messages=[message], metadata=fields, at=at, importance=2
    )
    entry = {
        "id": appended["ids"][0],
        "seq": 1,
        "at": at,
        "message": message,
        "metadata": fields,
        "importance": 2,
        "speaker_id": None,
    }
    assert await api.call("history", session_id="s") == {"items": [entry], "next": None}
    assert await api.call("expand", session_id="s", first=1, last=9) == {"items": [entry]}
    assert repr(await transcript(memory, "s")) == repr([message])
    assert (await api.call("context", session_id="s"))["messages"] == (await memory.context("s")).messages


async def test_an_idempotency_key_is_the_same_in_the_header_the_body_and_the_client(api, memory):
    append = {"session_id": "s", "messages": [user("once")]}
    header = {"Idempotency-Key": "请求-1".encode()}
    first = await api.call("append", headers=header, **append)
    assert not first["duplicate"]
    assert await api.call("append", headers=header, **append) == first | {"duplicate": True}
    assert await api.call("append", idempotency_key="请求-1", **append) == first | {"duplicate": True}
    assert (await memory.append("s", [user("once")], idempotency_key="请求-1")).duplicate

    other = await api.attempt("append", headers=header, session_id="s", messages=[user("twice")])
    assert refusal(other) == (409, "conflict")
    both = await api.attempt("append", headers=header, idempotency_key="another", **append)
    assert refusal(both) == (422, "invalid_input")
    assert await transcript(memory, "s") == [user("once")]


async def test_an_append_brings_a_policy_to_its_session_alone_until_one_is_fixed(api, memory):
    policy = {"strategy": "window", "max_tokens": 500, "retention": 86_400}
    await api.call("append", session_id="s", messages=[user("a")], policy=policy)
    await api.call("append", session_id="s", messages=[user("b")])
    await api.call("append", session_id="other", messages=[user("a")])
    assert (await memory.stats("s")).policy == Policy(**policy | {"retention": timedelta(days=1)})
    assert (await memory.stats("other")).policy == Policy()

    shown = (await api.call("stats", session_id="s"))["policy"]
    assert shown.items() >= policy.items()
    assert await api.call("configure", session_id="s", policy=shown | {"max_tokens": 900}) == {}
    await api.call("append", session_id="s", messages=[user("c")], policy=policy)
    assert (await api.call("context", session_id="s"))["budget"] == 900


async def test_retention_and_user_memory_change_only_when_a_request_names_them(api):
    async def after(call, policy, **arguments):
        await api.call(call, session_id="s", policy=policy, **arguments)
        shown = (await api.call("stats", session_id="s"))["policy"]
        return shown["retention"], shown["user_memory"]

    said = {"messages": [user("a")]}
    assert await after("append", {"retention": 600, "user_memory": "off"}, **said) == (600, "off")
    assert await after("append", {"max_tokens": 4000}, **said) == (600, "off")
    assert await after("append", {"retention": None}, **said) == (None, "off")
    assert await after("configure", {"retention": 60}) == (60, "off")
    assert await after("configure", {"user_memory": "read_write"}) == (60, "read_write")


async def test_pages_follow_one_another(api):
    async def every(call, field, **arguments):
        found, cursor = [], None
        while True:
            page = await api.call(call, limit=2, cursor=cursor, **arguments)
            assert len(page["items"]) <= 2
            found += [item[field] for item in page["items"]]
            if (cursor := page["next"]) is None:
                return found

    for name in "abc":
        await api.call("append", session_id=name, messages=rounds(3)[:5])
    assert await every("history", "seq", session_id="a") == [1, 2, 3, 4, 5]
    assert await every("history", "seq", session_id="a", newest_first=True) == [5, 4, 3, 2, 1]
    assert sorted(await every("sessions", "session_id")) == ["a", "b", "c"]


@pytest.mark.parametrize("record", [{"session_id": "s"}, {"user_id": "u"}])
async def test_notes_are_added_listed_and_removed(api, record):
    note = await api.call("add_note", text="对花生过敏", section="open", **record)
    assert (note["text"], note["section"], note["origin"]) == ("对花生过敏", "open", "person")
    assert await api.call("notes", **record) == {"items": [note]}
    assert await api.call("remove_note", note_id=note["id"], **record) == {"removed": True}
    assert await api.call("remove_note", note_id=note["id"], **record) == {"removed": False}


async def test_old_messages_are_found_by_search_by_a_query_and_by_the_tools(api):
    old = user("My locker code is 仓库-7731.")
    await api.call("append", session_id="s", messages=[old, *rounds(40)], policy={"max_tokens": 600})
    (hit, *_) = (await api.call("search", session_id="s", query="locker"))["items"]
    assert (hit["session_id"], hit["seq"], hit["message"]) == ("s", 1, old)
    assert "7731" not in str((await api.call("context", session_id="s"))["messages"])
    assert "7731" in str((await api.call("context", session_id="s", query="locker"))["messages"])

    name = (await api.call("tools"))["definitions"][0]["function"]["name"]
    for arguments in ({"query": "locker"}, '{"query": "locker"}'):
        assert (
            "7731" in (await api.call("run_tool", session_id="s", name=name, arguments=arguments))["content"]
        )
    assert "Error" in (await api.call("run_tool", session_id="s", name=name, arguments="{"))["content"]


async def test_unpin_says_whether_there_was_a_pin(api):
    name = (await api.call("pin", session_id="s", text="No refunds."))["name"]
    assert await api.call("unpin", session_id="s", name=name) == {"removed": True}
    assert await api.call("unpin", session_id="s", name=name) == {"removed": False}


async def test_erasures_take_their_messages_and_refuse_late_writers(api, memory):
    messages = rounds(3)
    ids = (await api.call("append", session_id="s", messages=messages))["ids"]
    await api.call("append", session_id="t", user_id="u", messages=messages)
    version = (await api.call("context", session_id="s"))["version"]
    await api.call("rewind", session_id="s", before=ids[4])
    await api.call("delete_messages", session_id="s", ids=ids[:2])
    late = await api.attempt("append", session_id="s", messages=[assistant("late")], if_version=version)
    assert refusal(late) == (409, "conflict")
    assert await transcript(memory, "s") == messages[2:4]
    await api.call("delete", session_id="s")
    assert (await transcript(memory, "s"), await transcript(memory, "t")) == ([], messages)
    await api.call("delete_user", user_id="u")
    assert await transcript(memory, "t") == []


async def test_flush_waits_for_a_worker(api, start_worker):
    await api.call("append", session_id="s", messages=[user("a")])
    assert refusal(await api.attempt("flush", session_id="s", timeout=0)) == (504, "flush_timeout")
    await start_worker()
    await api.call("flush", session_id="s")
    assert (await api.call("stats", session_id="s"))["unarchived"] == 0


async def test_the_clients_errors_keep_their_meaning(api, raw_redis):
    await api.call("append", session_id="s", user_id="u", messages=[user("a")])
    assert refusal(await api.attempt("context", session_id="s", user_id="v")) == (403, "forbidden")
    crowded = await api.attempt("context", session_id="s", instructions=words(200), max_tokens=50)
    assert refusal(crowded) == (422, "budget_too_small")
    raw_redis.config_set("maxmemory", 1)
    try:
        full = await api.attempt("append", session_id="s", messages=[user("b")])
    finally:
        raw_redis.config_set("maxmemory", 0)
    assert refusal(full) == (429, "backlog_full")
    assert full.headers["retry-after"] == "1"


async def test_the_tools_that_keep_notes_are_an_option(api):
    counts = [len((await api.call("tools", write=write))["definitions"]) for write in (False, True)]
    assert counts == [2, 5]
    await api.call("run_tool", user_id="ana", write=True, name="remember", arguments={"text": "Likes tea."})
    (note,) = (await api.call("notes", user_id="ana"))["items"]
    assert (note["text"], note["by_agent"]) == ("Likes tea.", True)

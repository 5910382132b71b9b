"""The OpenAPI document tells the truth."""

import pytest
from jsonschema_rs import Draft202012Validator

from tests.support.chat import call, result, rounds, system, user, words
from tests.worker.http.helpers import KEYS, KEYS_SETTING, bearer


async def test_each_schema_has_a_plain_name_of_its_own(api):
    schemas = (await api.get("/openapi.json")).json()["components"]["schemas"]
    assert {"Message", "ErrorReply", "Append", "Context"} <= schemas.keys()
    # Pydantic tells two different schemas of one name apart by their modules.
    assert [name for name in schemas if not name.isalnum()] == []


@pytest.mark.system
async def test_replies_about_a_real_session_have_the_documented_fields_and_no_others(start_server, worker):
    """Generated ids name empty sessions, whose replies show little."""
    api = await start_server(http_keys=KEYS_SETTING)
    api.headers.update(bearer(KEYS["shop"]))
    document = (await api.get("/openapi.json")).json()
    for schema in document["components"]["schemas"].values():
        schema.setdefault("additionalProperties", False)

    async def checked(name, **arguments):
        reply = await api.call(name, **arguments)
        content = document["paths"][f"/v1/{name}"]["post"]["responses"]["200"]["content"]
        schema = content["application/json"]["schema"] | {"components": document["components"]}
        Draft202012Validator(schema, validate_formats=True).validate(reply)
        return reply

    session = {"session_id": "s", "user_id": "u"}
    opening = [system("Be brief."), user("My name is Mei. I am allergic to peanuts.")]
    messages = [*opening, *rounds(30), user("Look it up."), call("c"), result("c", words(2000))]
    await checked("append", **session, messages=messages, policy={"max_tokens": 800, "retention": 3600.5})
    await checked("flush", **session, until="profiled")
    await checked("add_note", user_id="u", text="Prefers tea.")
    await checked("stats", **session)
    await checked("tools")
    assert (await checked("pins", **session))["pins"]
    coverage = (await checked("context", **session, query="peanuts"))["coverage"]
    assert coverage["shortened"]
    assert coverage["summarized"]
    for name, arguments in (
        ("history", session),
        ("expand", session | {"first": 1, "last": 3}),
        ("search", session | {"query": "peanuts"}),
        ("notes", session | {"history": True}),
        ("notes", {"user_id": "u"}),
        ("sessions", {}),
    ):
        assert (await checked(name, **arguments))["items"], name

"""No secret reaches an embedder, a recalled block or a tool's answer,
and one session's damage fails no search of the others.
"""

import pytest

from memory_store import OpenAIEmbedder, Policy
from memory_store.names import session_ref
from memory_store.search.passages import quoted_in
from tests.search.helpers import bury, recalled
from tests.support import llm
from tests.support.chat import assistant, user

KEY_LINES = [f"MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8c{n:02}" for n in range(30)]


async def test_no_secret_reaches_an_embedder(connect, start_worker):
    pem = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----"])
    asking = assistant("What is your password?")
    with llm.ScriptedLLM() as endpoint:
        embedder = OpenAIEmbedder("one", base_url=endpoint.url)
        memory = await connect(policy=Policy(strategy="window", max_tokens=600), embedder=embedder)
        await start_worker(embedder="openai", embedding_model="one", embedding_base_url=endpoint.url)
        await memory.append("s", [user("In Leeds my card is 4111 1111 1111 1111."), user(pem), asking])
        await memory.flush("s", until="summarized")
        await bury(memory, [user("Hunter2!x9")])
        await memory.append("s", [asking])
        await memory.flush("s", until="summarized")
        assert await memory.search("card 4111 1111 1111 1111", session_id="s")
        await memory.context("s", query="Tr0ub4dor&3x")
        await embedder.close()
        sent = " ".join(text for request in endpoint.requests for text in request.body["input"])
    assert [word for word in ("Leeds", "4111", "MIIEv", "Hunter2", "Tr0ub4") if word in sent] == ["Leeds"]


@pytest.mark.parametrize("indexed", [False, True])
async def test_recall_and_tools_redact_what_the_transcript_keeps(memory, start_worker, indexed):
    pem = "\n".join(["Portal key:", "-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----"])
    login = {"name": "portal_login", "arguments": '{"account": "ana", "password": "tulips", "pin": 90817}'}
    said = [
        user("La contraseña del portal es Mateo2019! My portal card is 4111 1111 1111 1111."),
        {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": login}]},
        {"role": "tool", "tool_call_id": "c", "content": pem},
        assistant("What is your portal PIN?"),
    ]
    if indexed:
        await start_worker()
    for messages in (said, [user("48213")]):  # the bare answer gets a segment of its own
        await memory.append("old", messages, user_id="u")
        await (memory.flush("old", until="summarized") if indexed else memory.search("x", user_id="u"))
    query = "What is my portal card, portal key, portal login and PIN 48213?"
    context = await memory.context("new", user_id="u", query=query, recall_from="user")
    tools = memory.tools("old", max_tokens=300)
    answers = [recalled(context), await tools.run("search_memory", {"query": query})]
    for seq, offset in [(1, 0), (2, 0), (3, 0), (3, 900), (5, 0)]:
        answers.append(await tools.run("expand_memory", {"first": seq, "last": seq, "offset": offset}))
    assert all("[redacted]" in answer for answer in answers)
    secrets = ["Mateo2019", "4111", "tulips", "90817", "Us8c", "48213"]
    assert [secret for secret in secrets if secret in str(answers)] == []
    for given in (await memory.context("old")).messages, await memory.expand("old", 1, 5):
        assert all(secret in str(given) for secret in secrets)


@pytest.mark.parametrize(
    ("collection", "fields", "found"),
    [
        ("segments", {"terms": b"abc"}, {"good", "bad"}),
        ("segments", {"lines": b""}, {"good", "bad"}),
        ("segments", {"format": 99}, {"good", "bad"}),
        ("messages", {"format": 99}, {"good"}),
    ],
)
async def test_damage_in_one_session_fails_no_search(memory, worker, raw_mongo, collection, fields, found):
    for name in ("good", "bad"):
        await memory.append(name, [user(f"The {name} walnut finish.")], user_id="u")
        await memory.flush(name, until="summarized")
    raw_mongo[collection].update_many({"session": session_ref("default", "bad").key}, {"$set": fields})
    assert {hit.session_id for hit in await memory.search("walnut", user_id="u")} == found


@pytest.mark.parametrize("secret_at", [0, 20])
async def test_a_piece_of_a_redacted_passage_has_its_offset_in_the_message(memory, secret_at):
    sentences = [f"Shelf {number} holds plain boxes." for number in range(28)]
    sentences.insert(14, "The zebra lives in Leeds.")
    sentences.insert(secret_at, "My key is sk-proj-" + "Ab12Cd34" * 12 + ".")
    text = " ".join(sentences)
    await memory.append("old", [user(text)], user_id="u")
    context = await memory.context("new", user_id="u", query="Where does the zebra live?", recall_tokens=90)
    (piece,) = quoted_in(recalled(context))
    assert "zebra" in piece.text
    assert text[piece.offset :].startswith(piece.text)

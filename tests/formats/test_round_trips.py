"""Messages in and out: unchanged in their own format, and converted to the others."""

import json

import pytest

from memory_store import InvalidInput, Policy
from tests.formats.rules import assert_accepted, assert_typed
from tests.formats.talk import FORMATS, PNG, SPEAKS, URL, text, tool_round, web_search
from tests.support.chat import assistant, call, result, system, transcript, user, words

MARK = {"cache_control": {"type": "ephemeral"}}
PAGE = {
    "type": "web_search_result",
    "url": "https://a.example",
    "title": "A",
    "encrypted_content": "Ab" * 3000,
}
CITED = text("Rain.", citations=[{"type": "web_search_result_location", "encrypted_index": "Eo8B"}])
UNCHANGED = {
    "responses": [
        {"role": "developer", "content": [{"type": "input_text", "text": "Be brief."}]},
        *tool_round("responses", thought=40),
        {"type": "additional_tools", "role": "developer", "tools": []},
        user([{"type": "input_text", "text": "Go on."}, {"type": "input_hologram", "id": "h"}]),
        {"type": "reasoning", "summary": [], "encrypted_content": "gAAA"},
        user("And?"),
        {"type": "teleport_call", "id": "tp_1", "call_id": "t", "to": None},
        {"type": "teleport_call_output", "call_id": "t", "output": "arrived"},
        {"type": "mcp_approval_request", "id": "ap_1", "name": "pay", "arguments": "{}", "server_label": "s"},
        {"type": "mcp_approval_response", "approval_request_id": "ap_1", "approve": True},
    ],
    "anthropic": [
        *tool_round("anthropic", thought=40),
        assistant([text("\n\nMore. ", citations=None, **MARK)]),
        user(
            [
                text("News?"),
                {"type": "hologram"},
                {"type": "image", "source": {"type": "url", "url": "https://a.example"}},
            ]
        ),
        assistant(
            [{"type": "compaction", "content": None}, *web_search("s1"), *web_search("s2", [PAGE]), CITED]
        ),
        assistant(
            [{"type": "tool_use", "id": "c2", "name": "pay", "input": {}, "caller": {"type": "direct"}}]
        ),
        user([{"type": "tool_result", "tool_use_id": "c2"}, text("Thanks.")]),
    ],
    "gemini": [
        *tool_round("gemini", thought=40),
        {"role": "model"},
        {"role": "user", "parts": [{"hologram": {"id": "h"}}]},
        {
            "role": "model",
            "parts": [{"function_call": {"name": "pay", "id": "p"}, "thought_signature": "c2ln"}],
        },
        {"role": "user", "parts": [{"function_response": {"name": "pay", "response": {"paid": 5}}}]},
    ],
}


@pytest.fixture
def context_of(memory):
    async def context_of(messages, name, **arguments):
        await memory.append("s", messages)
        context = await memory.context("s", format=name, **arguments)
        assert_accepted(name, context.request)
        return context

    return context_of


@pytest.mark.parametrize("name", UNCHANGED)
async def test_a_message_comes_back_unchanged_in_its_own_format(memory, worker, raw_redis, name):
    await memory.append("s", UNCHANGED[name])
    assert (await memory.context("s", format=name)).messages == UNCHANGED[name]
    await memory.flush("s")
    raw_redis.delete(*raw_redis.keys("memory:s:*"))
    assert (
        (await memory.context("s", format=name)).messages == await transcript(memory, "s") == UNCHANGED[name]
    )
    for other in set(FORMATS) - {name}:
        request = (await memory.context("s", format=other)).request
        assert "ap_1" not in json.dumps(request)
        assert_accepted(other, request)


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
async def test_text_images_and_tool_steps_convert(context_of, source, target):
    sdk = SPEAKS[source]
    calls = [("a", "weather", {"city": "北京"}), ("b", "clock", {})]
    talk = [
        *sdk.ask("Look at this.", image=True),
        *sdk.reply("One moment.", calls, thought=40),
        *sdk.results([("b", "clock", "noon"), ("a", "weather", "sunny")]),
        *sdk.reply("Sunny at noon."),
    ]
    context = await context_of([system("Be brief."), *talk], target)
    assert_typed(target, context.request)
    sent = json.dumps(context.request, ensure_ascii=False)
    assert all(each in sent for each in ("Be brief.", "Look at this.", PNG, "One moment.", "Sunny at noon."))
    assert "北京" in sent or r"\\u5317" in sent
    assert _answers(target, context.messages) == {"weather": "sunny", "clock": "noon"}
    assert ("pondering" in sent) == (source == target != "openai")


def _answers(name, messages):
    if name == "gemini":
        bodies = [p["functionResponse"] for m in messages for p in m["parts"] if "functionResponse" in p]
        return {body["name"]: body["response"]["output"] for body in bodies}
    if name == "anthropic":
        blocks = [block for m in messages if isinstance(m["content"], list) for block in m["content"]]
        names = {b["id"]: b["name"] for b in blocks if b["type"] == "tool_use"}
        found = {names[b["tool_use_id"]]: b["content"] for b in blocks if b["type"] == "tool_result"}
        return {tool: said if isinstance(said, str) else said[0]["text"] for tool, said in found.items()}
    if name == "responses":
        names = {m["call_id"]: m["name"] for m in messages if "arguments" in m}
        return {names[m["call_id"]]: m["output"] for m in messages if "output" in m}
    names = {c["id"]: c["function"]["name"] for m in messages for c in m.get("tool_calls", ())}
    return {names[m["tool_call_id"]]: m["content"] for m in messages if m["role"] == "tool"}


async def test_the_request_has_the_system_text_where_each_sdk_takes_it(memory):
    await memory.append("s", [system("Be brief."), user("Hi")])
    assert [(await memory.context("s", format=name)).request for name in FORMATS] == [
        {"messages": [system("Be brief."), user("Hi")]},
        {"input": [system("Be brief."), user("Hi")]},
        {"system": [text("Be brief.")], "messages": [user("Hi")]},
        {
            "config": {"system_instruction": "Be brief."},
            "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
        },
    ]


async def test_each_sdks_objects_are_stored_as_json(memory):
    import anthropic
    from google.genai import types
    from openai.types.responses import ResponseFunctionToolCall

    asked = types.Part(function_call=types.FunctionCall(name="pay"), thought_signature=b"\xfb\xff")
    reply = types.Content(role="model", parts=[asked])
    paid = types.Content(
        role="tool", parts=[types.Part.from_function_response(name="pay", response={"a": 1})]
    )
    picture = types.UserContent([types.Part.from_bytes(data=b"\xfb\xff\xfe", mime_type="image/png")])
    await memory.append("s", [picture, reply, paid, reply.model_dump(), paid])
    contents = [types.Content(**c) for c in (await memory.context("s", format="gemini")).messages]
    assert contents[1] == contents[3] == reply
    assert [content.role for content in contents] == ["user", "model"] * 2 + ["user"]
    assert (await memory.context("s")).messages[0]["content"][0]["image_url"]["url"].endswith(",+//+")

    item = ResponseFunctionToolCall(type="function_call", call_id="c", name="pay", arguments="{}")
    whole = anthropic.types.Message.model_construct(
        id="msg_1",
        type="message",
        role="assistant",
        model="m",
        content=[anthropic.types.TextBlock(**text("Hi"))],
    )
    await memory.append("t", [user("Hi"), whole, user("Pay."), item.model_dump()])
    assert (await memory.context("t", format="anthropic")).messages[1] == assistant([text("Hi")])
    items = (await memory.context("t", format="responses")).messages
    assert items[1] == assistant("Hi")
    assert "status" not in items[3]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"type": "function_call", "name": "f", "arguments": "{}"}, r"\.call_id: expected the id"),
        (
            {"type": "function_call", "call_id": "c", "name": "f", "arguments": {}},
            r"\.arguments: .* got dict",
        ),
        ({"type": "function_call_output", "call_id": "c", "output": 5}, r"\.output: .* got int"),
        ({"type": "message", "content": "x"}, r"\.role: expected a role"),
        ({"type": 7}, r"\.type: expected a string"),
        (text("x"), "belongs in the content of a message"),
        ({"type": "human", "data": {"content": "x"}}, "'human', which no provider has"),
        ({"role": "user", "parts": "x"}, r"\.parts: expected a list"),
        ({"role": "user", "parts": [text("x")]}, "Gemini's parts have no type"),
        ({"role": "bot", "parts": []}, r"\.role: expected user or model"),
        ({"role": "model", "content": "x"}, r"\.role: expected one of"),
        ({"role": "model", "parts": [{"functionCall": {"args": {}}}]}, r"functionCall\.name"),
        ({"role": "user", "parts": [{"functionCall": {"name": "f"}}]}, "'user' can't hold one"),
    ],
)
async def test_a_shape_that_cannot_be_read_is_refused_with_its_cause(memory, message, cause):
    with pytest.raises(InvalidInput, match=rf"^messages\[1\].*{cause}"):
        await memory.append("s", [user("fine"), message])


async def test_an_unknown_format_is_refused(memory):
    with pytest.raises(InvalidInput, match="one of openai, responses, anthropic, gemini, not 'claude'"):
        await memory.context("s", format="claude")


async def test_names_ids_empty_replies_and_images_in_results_become_sendable(context_of):
    long = "chatcmpl-tool-" + "0" * 32
    picture = {"type": "image_url", "image_url": {"url": URL}}
    steps = [call(long, long + "1"), result(long, [text("A"), picture]), result(long + "1", "B")]
    talk = [user("Hi", name="Ann Lee"), assistant(""), *steps, *[call("c"), result("c", "C")] * 2]
    context = await context_of(talk, "openai")
    assert [m["role"] for m in context.messages[:5]] == ["user", "assistant", "tool", "tool", "user"]
    assert context.messages[0]["name"] == "Ann_Lee"
    assert context.messages[4]["content"][1] == picture
    assert context.coverage.shortened == [(2, 2)]


async def test_a_text_document_is_counted_and_cut_as_text(memory):
    document = {
        "type": "document",
        "source": {"type": "text", "media_type": "text/plain", "data": words(4000)},
    }
    await memory.append("s", [user([document, text("Sum it up.")])])
    assert 4000 < (await memory.context("s", format="anthropic")).tokens < 4100
    cut = await memory.context("s", format="anthropic", max_tokens=500)
    assert "message 1 shortened" in cut.messages[0]["content"][0]["source"]["data"]


async def test_the_budget_holds_after_conversion(memory):
    low = {"type": "image_url", "image_url": {"url": URL, "detail": "low"}}
    await memory.append("s", [user([text("What is it?"), low])])
    assert PNG in json.dumps((await memory.context("s", max_tokens=1000)).messages)
    context = await memory.context("s", format="anthropic", max_tokens=1000)  # which has no low detail
    assert [block["type"] for block in context.messages[0]["content"]] == ["text", "text"]
    assert (await memory.context("s", format="anthropic")).tokens > 3000


async def test_the_system_text_can_be_marked_and_tools_keep_their_marks(memory):
    await memory.append("s", [user([text(str(number), **MARK)]) for number in range(5)])
    tools = [{"name": "pay", "input_schema": {}, **MARK}]
    context = await memory.context(
        "s", format="anthropic", instructions=[text("Rules.", **MARK)], tools=tools
    )
    for request in (context.request, context.to_anthropic()):
        assert_accepted("anthropic", request | {"tools": tools})
        assert request["system"] == [text("Rules.", **MARK)]
        assert [b["text"] for m in request["messages"] for b in m["content"] if "cache_control" in b] == [
            "3",
            "4",
        ]


@pytest.mark.parametrize("name", FORMATS)
async def test_stubs_notes_search_and_erasure_work_in_every_format(connect, worker, name):
    memory = await connect(policy=Policy(max_tokens=2000))
    opening = tool_round(name, "My order is ZX-48213.", "Noted.", f"zebra {words(1500)}", thought=40)
    await memory.append("s", [*opening, *tool_round(name, call_id="c2")])
    await memory.flush("s", until="summarized")
    context = await memory.context("s", format=name)
    assert_accepted(name, context.request)
    assert "[result shortened: message" in json.dumps(context.messages)
    assert (await memory.stats("s")).rounds == 2

    for number in range(8):
        await memory.append("s", tool_round(name, words(150), words(150), call_id=f"d{number}"))
    await memory.flush("s", until="summarized")
    assert "ZX-48213" in (await memory.context("s", format=name)).summary
    assert not await memory.search("pondering", session_id="s")
    recalled = await memory.context("s", format=name, query="zebra")
    assert_accepted(name, recalled.request)
    assert "zebra" in json.dumps(recalled.messages)

    hit = (await memory.search("ZX-48213", session_id="s"))[0]
    await memory.delete_messages("s", [hit.id])
    assert "ZX-48213" not in json.dumps((await memory.context("s", format=name)).request)

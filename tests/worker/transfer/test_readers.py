"""Each provider's, framework's and app's files give the right messages."""

import io
import json
import zipfile
from datetime import UTC, datetime

import pytest

from memory_store.formats import check_message, content_of
from memory_worker.transfer.readers import BadFile, Reading
from tests.support.chat import assistant, entries, system, user
from tests.worker.transfer.files import parse_conversations
from tests.worker.transfer.test_layouts import lines, messages, parse

ASK, ANSWER, ARGUMENTS = "Is bike B-204 free?", "Yes, until six.", {"bike": "B-204"}
MAY = datetime(2024, 5, 1, 12, tzinfo=UTC)


def text(words, kind="text"):
    return {"type": kind, "text": words}


def langchain(kind, content, **fields):
    return {"type": kind, "data": {"type": kind, "content": content, "name": None, "id": None, **fields}}


def dumped(kind, content, **fields):
    name = ["langchain", "schema", "messages", kind]
    return {"lc": 1, "type": "constructor", "id": name, "kwargs": {"content": content, **fields}}


CALL = {"name": "look", "arguments": json.dumps(ARGUMENTS)}
LANGCHAIN_CALLS = [{"name": "look", "args": ARGUMENTS, "id": "k", "type": "tool_call"}]
TOOL_USE = {"type": "tool_use", "id": "k", "name": "look", "input": ARGUMENTS}
INVOCATION = {"state": "result", "toolCallId": "k", "toolName": "look", "args": ARGUMENTS, "result": "free"}
STEP = {"type": "step-start"}
WITH_A_CALL = {
    "older OpenAI": [
        user(ASK),
        {"role": "assistant", "content": None, "function_call": CALL},
        {"role": "function", "name": "look", "content": "free"},
        assistant(ANSWER),
    ],
    "Ollama": [
        user(ASK),
        {"role": "assistant", "tool_calls": [{"function": {"name": "look", "arguments": ARGUMENTS}}]},
        {"role": "tool", "content": "free"},
        assistant(ANSWER),
    ],
    "ShareGPT with roles": [
        user(ASK),
        {"role": "function_call", "content": json.dumps(CALL)},
        {"role": "observation", "content": "free"},
        assistant(ANSWER),
    ],
    "Responses": [
        {"type": "message", "role": "user", "content": [text(ASK, "input_text")]},
        {"type": "function_call", "call_id": "k", **CALL},
        {"type": "function_call_output", "call_id": "k", "output": "free"},
        {"type": "message", "id": "msg_7", "role": "assistant", "content": [text(ANSWER, "output_text")]},
    ],
    "Anthropic": [
        user(ASK),
        {"role": "assistant", "content": [TOOL_USE]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "k", "content": "free"}]},
        {"type": "message", "model": "m", "role": "assistant", "content": [text(ANSWER)], "usage": {}},
    ],
    "Gemini": [
        {"parts": [{"text": ASK}]},
        {"role": "model", "parts": [{"functionCall": {"name": "look", "args": ARGUMENTS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"is": "free"}}}]},
        {"role": "assistant", "parts": [ANSWER]},
    ],
    "LangChain": [
        langchain("human", [ASK]),
        langchain("ai", [TOOL_USE], tool_calls=LANGCHAIN_CALLS),
        langchain("tool", "free", tool_call_id="k", status="success"),
        langchain("ai", ANSWER, tool_calls=[], response_metadata={"model_name": "m"}),
    ],
    "LangChain's dumpd": [
        dumped("HumanMessage", ASK),
        dumped("AIMessage", "", tool_calls=LANGCHAIN_CALLS),
        dumped("ToolMessage", "free", tool_call_id="k"),
        dumped("AIMessageChunk", ANSWER),
    ],
    "Vercel 4": [
        {"id": "1", "role": "user", "content": ASK, "parts": [text(ASK)]},
        {
            "id": "2",
            "role": "assistant",
            "content": ANSWER,
            "toolInvocations": [INVOCATION],
            "parts": [STEP, {"type": "tool-invocation", "toolInvocation": INVOCATION}, STEP, text(ANSWER)],
        },
    ],
    "Vercel 5": [
        {"id": "1", "role": "user", "parts": [text(ASK)]},
        {
            "id": "2",
            "role": "assistant",
            "parts": [
                STEP,
                {"type": "tool-look", "toolCallId": "k", "input": ARGUMENTS, "output": "free"},
                STEP,
                text(ANSWER),
            ],
        },
    ],
    "Vercel's model messages": [
        user(ASK),
        {
            "role": "assistant",
            "content": [{"type": "tool-call", "toolCallId": "k", "toolName": "look", "input": ARGUMENTS}],
        },
        {
            "role": "tool",
            "content": [
                {"type": "tool-result", "toolCallId": "k", "output": {"type": "text", "value": "free"}}
            ],
        },
        assistant(ANSWER),
    ],
}
LAYOUTS = {
    "array": lines,
    "lines": lambda chat: lines(*chat),
    "request": lambda chat: lines({"custom_id": "r1", "body": {"model": "m", "input": chat}}),
    "log": lambda chat: lines(*({"sessionId": "s", **message} for message in chat)),
    "table": lambda chat: lines(*({"session_id": "s", "message": json.dumps(message)} for message in chat)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", WITH_A_CALL)
def test_the_text_is_read_and_a_call_stays_with_its_result(name, layout):
    reading = Reading()
    (conversation,) = parse_conversations(LAYOUTS[layout](WITH_A_CALL[name]).encode(), reading)
    ask, call, result, answer = (content_of(check_message(each, "")) for each in messages(conversation))
    assert [(ask.role, ask.text), (answer.role, answer.text)] == [("user", ASK), ("assistant", ANSWER)]
    ((call_id, tool, arguments),) = [(each.id, each.name, each.arguments) for each in call.calls]
    assert (tool, json.loads(arguments), result.result_ids) == ("look", ARGUMENTS, (call_id,))
    assert "free" in result.text
    assert '"s"' not in json.dumps(messages(conversation))
    assert not reading.remarks


@pytest.mark.parametrize(
    "name", ["older OpenAI", "Responses", "Anthropic", "Gemini", "LangChain", "Vercel 5"]
)
async def test_what_was_imported_is_sent_found_and_not_imported_twice(cli, memory, name):
    assert [await cli.imports(WITH_A_CALL[name]), await cli.imports(WITH_A_CALL[name])] == [4, 0]
    _, call, result, _ = (await memory.context("chat", format="openai")).messages
    assert call["tool_calls"][0]["id"] == result["tool_call_id"]
    assert (await memory.search("until six", session_id="chat"))[0].seq == 4


@pytest.mark.parametrize(
    "fields",
    [
        {"system": "Be kind."},
        {"system": [text("Be kind.")]},
        {"instructions": "Be kind."},
        {"systemInstruction": {"parts": [{"text": "Be kind."}]}},
    ],
)
def test_a_requests_instructions_come_first(fields):
    first = content_of(messages(parse({"input": [user(ASK)], **fields})[0])[0])
    assert (first.role, first.text) == ("system", "Be kind.")


def node(parent, role, *parts, at=MAY, **fields):
    message = {"author": {"role": role}, "create_time": at.timestamp(), "content": {"parts": parts}}
    return {"parent": parent, "message": message | fields}


CHATGPT = {
    "conversation_id": "g1",
    "title": "Bikes",
    "current_node": "kept",
    "mapping": {
        "kept": node("found", "assistant", ANSWER, at=MAY.replace(hour=11)),
        "root": {"parent": None, "message": None},
        "hidden": node("root", "user", "About me", metadata={"is_visually_hidden_from_conversation": True}),
        "ask": node("hidden", "user", {"content_type": "image_asset_pointer"}, ASK),
        "search": node("ask", "assistant", "search(B-204)", recipient="web"),
        "found": node("search", "tool", "pages"),
        "retried": node("ask", "assistant", "No."),
    },
}


def said(name, parent, sender, words, **fields):
    message = {"uuid": name, "parent_message_uuid": parent, "sender": sender, "text": words}
    return message | {"created_at": MAY.isoformat(), **fields}


CLAUDE = {
    "uuid": "c1",
    "account": {"uuid": "ann"},
    "chat_messages": [
        said("1", "0", "human", ASK, attachments=[{"file_name": "a.txt", "extracted_content": "Dock 9"}]),
        said("2", "1", "assistant", "No."),
        said("3", "1", "assistant", "Hm. " + ANSWER, content=[{"type": "thinking"}, text(ANSWER)]),
    ],
}


def zipped(**files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in files.items():
            archive.writestr(f"export/{name}.json", json.dumps(value))
    return data.getvalue()


def test_vercels_model_messages_send_no_part_that_providers_lack():
    image, thought = {"type": "image", "image": "https://example.com/a.png"}, text("Hm.", "reasoning")
    chat = [user([text(ASK), image]), assistant([thought, text(ANSWER)])]
    (found,) = parse_conversations(lines(chat).encode())
    assert messages(found) == [user(f"{ASK}\n\n[attachment]"), assistant(ANSWER)]
    assert [entry.metadata["other_parts"] for entry in found.entries] == [[image], [thought]]


def test_the_text_of_an_unknown_part_is_kept():
    (found,) = parse_conversations(lines([{"role": "user", "parts": [text(ASK, "Text")]}]).encode())
    assert messages(found) == [user(ASK)]


def test_chatgpt_gives_the_branch_that_was_kept_in_the_trees_order():
    reading = Reading()
    (found,) = parse_conversations(zipped(user={}, conversations=[CHATGPT]), reading)
    assert (found.id, messages(found)) == ("g1", [user(f"{ASK}\n\n[attachment]"), assistant(ANSWER)])
    assert found.entries[0].at == MAY
    assert found.entries[0].metadata["conversation"]["title"] == "Bikes"
    assert "own tools" in reading.remarks["tools"]


def test_claude_gives_the_last_branch_with_its_attachments_and_skips_empty_chats():
    empty = {"uuid": "c2", "chat_messages": [said("1", None, "human", "")]}
    (found,) = parse([CLAUDE, empty])
    assert (found.id, found.user_id, found.entries[1].at) == ("c1", "ann", MAY)
    assert messages(found) == [user(f"{ASK}\n\n[a.txt]\n\nDock 9"), assistant(ANSWER)]


async def test_an_exports_zip_is_read_from_standard_input(cli, memory):
    await cli.text("import", "-", input=zipped(conversations=[CLAUDE]))
    assert [entry.at for entry in await entries(memory, "c1")] == [MAY, MAY]


def test_open_webui_keeps_its_own_fields_from_the_model():
    chat = [system("Be kind."), user(ASK) | {"id": "1", "models": ["m"]}]
    inner = {"id": "", "models": ["m"], "messages": chat, "history": {"messages": {"1": chat[1]}}}
    (found,) = parse([{"id": "w1", "user_id": "ann", "chat": inner, "created_at": MAY.timestamp()}])
    assert (found.id, found.user_id, messages(found)) == ("w1", "ann", [system("Be kind."), user(ASK)])
    assert [entry.at for entry in found.entries] == [MAY, MAY]
    assert [entry.metadata for entry in found.entries] == [
        {"conversation": {"models": ["m"], "created_at": MAY.timestamp()}},
        {"id": "1", "models": ["m"]},
    ]


@pytest.mark.parametrize(
    ("content", "found"),
    [
        (lines({"instruction": "Add.", "output": "4"}), "the keys 'instruction', 'output'"),
        (lines([user(ASK), {"type": "bot_message", "text": ANSWER}]), "the keys 'type', 'text'"),
        (lines([{"kind": "request", "parts": [{"part_kind": "user-prompt"}]}]), "the keys 'kind', 'parts'"),
        ("session_id,said,heard\n1,Why?,So.\n", "the keys 'session_id', 'said', 'heard'"),
        ("[01/05/2024, 12:00] Ann: hello\n", "01/05/2024"),
        ("Ann: hello\nBen: hi\n", "text that starts 'Ann: hello"),
        (zipped(users=[]), "a zip of ['export/users.json']"),
        (b"PAR1\x15\x04\xff", "Parquet"),
    ],
    ids=range(8),
)
def test_another_file_is_refused_with_what_it_holds_and_what_is_read(content, found):
    with pytest.raises(BadFile) as raised:
        parse_conversations(content if isinstance(content, bytes) else content.encode())
    assert found in str(raised.value)
    assert "Import reads" in str(raised.value)


def test_a_tree_that_loops_is_refused():
    with pytest.raises(BadFile, match="broken at the node 'a'"):
        parse({"mapping": {"a": node("a", "user", ASK)}})

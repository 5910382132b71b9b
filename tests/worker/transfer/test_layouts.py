import io
import json
import re
from datetime import datetime, timedelta, timezone

import pytest

from memory_store.export import to_record
from memory_store.service import Record
from memory_worker.cli.importing import read_file
from memory_worker.cli.output import json_line
from memory_worker.transfer.readers import BadFile, Conversation, FileEntry
from tests.worker.transfer.files import parse_conversations

ASK = {"role": "user", "content": "订单 A-1 在哪里？\u2028"}
REPLY = {"role": "assistant", "content": "On its way."}
CHAT = [ASK, REPLY]


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def parse(*values):
    return parse_conversations(lines(*values).encode())


def messages(conversation):
    return [entry.message for entry in conversation.entries]


def sharegpt(*turns, **fields):
    (conversation,) = parse(
        {"conversations": [{"from": who, "value": what} for who, what in turns], **fields}
    )
    return conversation


def exported(**fields):
    return lines({"format": 1, "messages": [ASK], **fields})


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (lines(CHAT), 1),
        (json.dumps(CHAT, indent=2), 1),
        (lines(*CHAT), 1),
        ("\n" + lines(*CHAT).replace("\n", "\r\n\r\n"), 1),
        (lines({"messages": CHAT, "model": "m", "format": "chatml"}), 1),
        (lines({"conversations": CHAT}), 1),
        (lines({"tags": ["a"], "turns": CHAT}), 1),
        (lines([CHAT, CHAT]), 2),
        (lines([{"messages": CHAT}, CHAT]), 2),
        (lines(CHAT, CHAT), 2),
        (lines({"messages": CHAT}, {"messages": CHAT}), 2),
        (json.dumps([{"messages": CHAT}], indent=2) * 2, 2),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_layout_gives_the_messages_unchanged(text, count, encoding):
    assert [messages(each) for each in parse_conversations(text.encode(encoding))] == [CHAT] * count


def test_places_lead_back_to_the_file():
    assert [entry.place for entry in parse_conversations(b"\n" + lines(*CHAT).encode())[0].entries] == [
        "line 2",
        "line 3",
    ]
    assert parse(CHAT)[0].entries[1].place == "message 2"
    assert parse([CHAT, CHAT])[1].entries[0].place == "conversation 2, message 1"
    assert parse(CHAT, {"messages": CHAT})[1].entries[1].place == "line 2, message 2"


def test_ids_come_from_the_file():
    found = parse(
        {"id": 0, "messages": CHAT}, {"id": "x", "session_id": "s", "user_id": 7, "messages": []}, CHAT
    )
    assert [(each.id, each.user_id) for each in found] == [("0", None), ("s", "7"), (None, None)]


def test_a_log_of_interleaved_sessions_is_taken_apart():
    log = [{**ASK, "session_id": "a"}, {**ASK, "session_id": "b"}, {**REPLY, "session_id": "a"}]
    assert {each.id: messages(each) for each in parse(*log)} == {"a": CHAT, "b": [ASK]}


def test_sharegpt_becomes_openai_messages():
    conversation = sharegpt(
        ("Human", "天气？"),
        ("function_call", '{"name": "weather", "arguments": {"city": "北京"}}'),
        ("observation", "晴"),
        ("gpt", "晴天。"),
        system="Be brief.",
        tools='[{"name": "weather"}]',
    )
    function = {"name": "weather", "arguments": '{"city": "北京"}'}
    assert messages(conversation) == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "天气？"},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "call_2_1", "type": "function", "function": function}],
        },
        {"role": "tool", "content": "晴", "tool_call_id": "call_2_1"},
        {"role": "assistant", "content": "晴天。"},
    ]
    assert conversation.entries[0].metadata == {"tools": [{"name": "weather"}]}


@pytest.mark.parametrize(
    "calls",
    [
        ['[{"name": "a"}, {"name": "b", "arguments": "{}"}]'],
        [{"name": "a", "parameters": {}}, {"type": "function", "function": {"name": "b"}}],
    ],
)
@pytest.mark.parametrize("results", [["one", {"n": 2}], ['["one", {"n": 2}]']])
def test_parallel_calls_are_one_message_and_each_gets_its_result(calls, results):
    turns = [("function_call", call) for call in calls] + [("observation", result) for result in results]
    asked, *answers = messages(sharegpt(*turns))
    first, second = asked["tool_calls"]
    assert [first["function"], second["function"]] == [{"name": name, "arguments": "{}"} for name in "ab"]
    assert first["id"] != second["id"]
    assert [(each["tool_call_id"], each["content"]) for each in answers] == [
        (first["id"], "one"),
        (second["id"], '{"n": 2}'),
    ]


def test_a_result_with_no_call_is_kept_and_answers_no_old_call():
    found = messages(
        sharegpt(
            ("function_call", '{"name": "a"}'), ("human", "Well?"), ("gpt", "Wait."), ("observation", "9")
        )
    )
    assert found[3] == {"role": "tool", "content": "9", "tool_call_id": "call_4_missing"}


def test_a_malformed_call_is_kept_as_text():
    assert messages(sharegpt(("function_call", "weather(city"))) == [
        {"role": "assistant", "content": "weather(city"}
    ]


def test_a_turns_other_fields_are_kept():
    (entry,) = parse([{"from": "human", "value": "Hi", "name": "ann", "weight": 0}])[0].entries
    assert entry.message == {"role": "user", "content": "Hi", "name": "ann"}
    assert entry.metadata == {"weight": 0}


def test_an_export_reads_back_equal(tmp_path):
    odd = {"role": "user", "content": "\\\ud83d \x00 😀\n", "from": "x", "k\x00": {"$ref": 2**70}}
    at = datetime(2024, 5, 1, 9, 30, 0, 123456, timezone(timedelta(hours=8)))
    entries = [
        FileEntry(message=odd, id="m1", seq=1, at=at, metadata={"\udc00": None}, importance=2.5),
        FileEntry(message=REPLY),
    ]
    written = [
        Conversation(
            id="会话", user_id="u", pins={"p": "\ud800"}, policy={"max_tokens": 99}, entries=entries
        ),
        Conversation(id="empty", entries=[]),
    ]
    file = io.BytesIO()
    for each in written:
        fields = {"session_id": each.id, "user_id": each.user_id, "pins": each.pins, "policy": each.policy}
        file.write(json_line(to_record(each.entries, Record(), None, **fields)))
    assert "会话" in file.getvalue().decode()
    assert file.getvalue().count(b"\n") == 2
    (tmp_path / "out.jsonl").write_bytes(file.getvalue())

    read = parse_conversations((tmp_path / "out.jsonl").read_bytes())
    for each in (*read, *read[0].entries):
        each.place = ""
    assert read == written


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("", "chat.json: holds no messages"),
        ("[]", "chat.json: holds no messages"),
        ("a,b\n", "neither JSON, nor CSV"),
        (lines(ASK) + '{"role": "user"\n' + lines(ASK), "starts on line 2"),
        (lines(ASK) + '{"role": "user"\n', "line 2: the file ends inside"),
        (lines(REPLY, {"role": "user", "content": "你好"}).encode("gbk"), "line 2: not UTF-8 text"),
        ("[" * 100_000, "line 1: the JSON is nested too deeply"),
        ("[" + "9" * 5000, "line 1: the JSON holds a number with too many digits"),
        (lines({"chosen": CHAT, "rejected": CHAT}), "found an object with the keys 'chosen', 'rejected'"),
        (lines([ASK, "hello"]), "message 2: expected a message"),
        (lines([{"content": "x"}, ASK]), "message 1: expected a message"),
        (lines(ASK, {"messages": CHAT}), "line 2: expected a message"),
        (lines({"messages": CHAT}, ASK), "line 2: expected a conversation"),
        (
            lines([CHAT, [{"from": "narrator", "value": ""}]]),
            "conversation 2, message 1: \"from\" is 'narrator'",
        ),
        (lines([{"from": "human"}]), 'no "value"'),
        (lines({"id": [1], "messages": CHAT}), '"id" must be a string'),
        (exported(format=4), "export format 4"),
        (exported(pins=["x"]), '"pins" must be an object'),
        (exported(pins={"p": 1}), "the pin 'p' must be a string"),
        (exported(details=[]), "one item for each of the 1 messages, not 0"),
        (exported(details=[None]), "details of message 1: expected an object"),
        (exported(details=[{"at": "2024-05-01T09:30"}]), "timezone"),
        (exported(details=[{"importance": "high"}]), "\"importance\" is 'high'"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_file_is_refused_with_place_and_cause(tmp_path, content, error):
    path = tmp_path / "chat.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(BadFile, match=re.escape(error)) as raised:
        read_file(path, None, None, None)
    assert str(raised.value).startswith(str(path))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BadFile, match=r"gone\.json: can't be read: No such file"):
        read_file(tmp_path / "gone.json", None, None, None)


def test_strangers_with_a_placeholder_for_a_user_id_share_no_owner():
    rows = [("a", "anonymous"), ("b", "anonymous"), ("c", "Guest"), ("c", "ana")]
    found = parse(*(ASK | {"session_id": session, "user_id": user} for session, user in rows))
    assert [(each.id, each.user_id) for each in found] == [("a", None), ("b", None), ("c", "ana")]

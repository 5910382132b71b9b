"""Files that other apps write, and what the user is told about those that can't be read."""

import copy
import json
import random
import re
from pathlib import Path

import pytest

from memory_store.formats import content_of
from memory_worker.transfer.incoming import check_file
from memory_worker.transfer.readers import BadFile, Reading, source
from tests.support.chat import assistant, user
from tests.worker.transfer.files import parse_conversations

CASES = json.loads(Path(__file__).with_name("reported_files.json").read_text())


def messages_in(data, reading=None):
    data = data if isinstance(data, bytes) else data.encode()
    return [[entry.message for entry in each.entries] for each in parse_conversations(data, reading)]


def lines(*values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_a_reported_file_gives_its_question_and_its_answer(case):
    (conversation,) = parse_conversations(case["text"].encode())
    said = [content_of(entry.message) for entry in conversation.entries]
    assert [[each.role, each.text] for each in said] == case["messages"]
    assert conversation.id in ("k1", "k2")
    assert all(entry.at.date().isoformat() == "2026-02-03" for entry in conversation.entries)


def test_claude_codes_blocks_are_joined_and_its_own_lines_left_out():
    def line(message, **more):
        return {"type": message["role"], "uuid": "u", "sessionId": "s", "message": message, **more}

    blocks = [
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "t", "name": "Read", "input": {}},
    ]
    found = user([{"type": "tool_result", "tool_use_id": "t", "content": "a file"}])
    log = lines(
        *[{"type": "queue-operation", "content": "Read it.", "sessionId": "s"}] * 5,
        line(user("A reminder."), isMeta=True),
        line(user("Read it.")),
        *(line(assistant([block], id="msg_1", type="message", model="claude")) for block in blocks),
        line(user("A subagent's task."), isSidechain=True),
        {"type": "system", "content": "A hook ran.", "sessionId": "s"},
        line(found, toolUseResult={"file": "a file"}),
    )
    assert messages_in(log, reading := Reading()) == [[user("Read it."), assistant(blocks), found]]
    assert "Claude Code's own records" in reading.remarks["records"]


def test_codexs_calls_are_kept():
    items = [
        user("List it."),
        {"type": "reasoning", "summary": [], "encrypted_content": "abc"},
        {"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "a.txt"},
    ]
    records = [{"type": "response_item", "payload": item} for item in (*items, {"type": "ghost_snapshot"})]
    assert messages_in(lines({"type": "session_meta", "payload": {"id": "s"}}, *records)) == [items]


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("问题,回答\nHi,Hello\nBye,\n", []),
        ("user,message,response\nann,Hi,Hello\nann,Bye,\n", []),
        ("q,a\nHi,Hello\nBye,\n", ["question=q", "answer=a"]),
        (lines({"prompt": "Hi", "completion": "Hello"}, {"prompt": "Bye", "completion": None}), []),
        (json.dumps({"turns": [{"user": "Hi", "bot": "Hello"}, user("Bye")]}), []),
    ],
)
def test_a_row_may_hold_a_question_and_its_answer(text, fields):
    reading = Reading.from_flags(fields, [], None)
    assert messages_in(text, reading) == [[user("Hi"), assistant("Hello"), user("Bye")]]


def test_unknown_columns_get_a_hint_that_works():
    with pytest.raises(BadFile, match="--field question=NAME --field answer=NAME"):
        messages_in("session_id,q,a\ns,Hi,Hello\n")


@pytest.mark.parametrize(
    "text",
    [
        '{"messages": []}',
        '[{"id": "k", "chat": {"messages": [], "history": {"messages": {}}}}]',
        '[{"uuid": "k", "chat_messages": []}]',
        lines({"type": "session_meta", "payload": {"id": "k"}}),
        "role,content\n",
    ],
)
def test_a_file_that_would_store_nothing_is_refused(text):
    with pytest.raises(BadFile, match="holds no messages"):
        messages_in(text)


def test_an_encoding_is_named_and_never_guessed():
    data = "角色,内容\n用户,你好\n".encode("gb18030")
    with pytest.raises(BadFile, match=r"line 1: not UTF-8 text.* --encoding gb18030"):
        messages_in(data)
    assert messages_in(data, Reading.from_flags([], [], None, "gb18030")) == [[user("你好")]]
    for unknown in ("chinese-excel", "base64", ""):
        with pytest.raises(BadFile, match="no such encoding"):
            Reading.from_flags([], [], None, unknown)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("nested", [True, False])
def test_a_large_array_is_read_an_item_at_a_time(monkeypatch, encoding, nested):
    chats = [[user(f"你好 {n}", score=0.5), assistant("Hello")] for n in range(9)]
    value = [{"messages": chat} for chat in chats] if nested else chats[0] * 9
    data = json.dumps(value, ensure_ascii=False).encode(encoding)
    options = {"encoding": encoding if encoding == "gb18030" else None}
    whole = parse_conversations(data, Reading(**options))
    monkeypatch.setattr(source, "_LARGE", 100)
    monkeypatch.setattr(source, "_json_lines", None)
    assert parse_conversations(data, Reading(**options)) == whole


def test_large_files_that_are_no_sound_array_are_read_by_lines(monkeypatch):
    monkeypatch.setattr(source, "_LARGE", 20)
    assert messages_in(lines([user("a")], [user("b")])) == [[user("a")], [user("b")]]
    with pytest.raises(BadFile, match="line 2, column 1"):
        messages_in(f"[{json.dumps(user('a'))},\n?]")


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damaged(rng, values):
    values = copy.deepcopy(values)
    holder, key = rng.choice(list(places(values)))
    holder[key] = rng.choice(
        [None, True, 7, 1e300, "", "x", "\ud800", [], [None], ["x"], [[]], {}, {"a": {}}]
    )
    if rng.random() < 0.15:
        del holder[key]
    return lines(*values)


def faults_of(text, times):
    """What the user is told about copies of a JSON file that have one wrong value each."""
    rng, values = random.Random(text), [json.loads(line) for line in text.splitlines()]
    for _ in range(times):
        reading = Reading()
        try:
            conversations = parse_conversations(damaged(rng, values).encode(), reading)
            list(check_file(conversations, "chat", None, None, None, reading))
        except BadFile as error:
            yield str(error)


@pytest.mark.parametrize("case", CASES[:10:2], ids=lambda case: case["kind"])
def test_a_wrong_value_anywhere_never_shows_a_python_exception(case):
    faults = list(faults_of(case["text"], 100))
    assert faults
    assert not any(re.search(r"\w+Error|object has no attribute", fault) for fault in faults)

"""Files that a backend logged, with sessions, users and times on the messages."""

import json
from datetime import UTC, datetime

import pytest

from memory_worker.cli.formats import BadFile, parse_conversations
from tests.cli.test_formats import ASK, CHAT, REPLY, messages, parse
from tests.support.chat import entries

NOON = datetime(2023, 5, 1, 12, tzinfo=UTC)


def test_a_message_with_no_session_does_not_merge_the_others():
    with pytest.raises(BadFile, match='line 3: the message has no "session_id"'):
        parse({**ASK, "session_id": "a"}, {**ASK, "session_id": "b"}, {**REPLY, "session_id": None})
    assert len(parse({**ASK, "session_id": "a"}, REPLY)) == 1


def test_the_one_user_that_a_session_names_owns_it():
    log = [("a", 7), ("a", None), ("group", "x"), ("group", "y")]
    found = parse(*({**ASK, "session_id": session, "user_id": user} for session, user in log))
    assert [(each.id, each.user_id) for each in found] == [("a", "7"), ("group", None)]


@pytest.mark.parametrize("key", ["data", "conversations"])
def test_conversations_may_be_wrapped_in_an_object(key):
    found = parse({"tags": ["x"], key: [{"id": "a", "messages": CHAT}, {"id": "b", "messages": CHAT}]})
    assert {each.id: messages(each) for each in found} == {"a": CHAT, "b": CHAT}


@pytest.mark.parametrize(
    ("fields", "at"),
    [
        ({"at": "2023-05-01T20:00:00+08:00"}, NOON),
        ({"timestamp": "2023-05-01 12:00:00"}, NOON),
        ({"created_at": 1682942400}, NOON),
        ({"timestamp": None, "create_time": 1682942400000}, NOON),
        ({"timestamp": 12.5}, None),
        ({"timestamp": "01/05/2023"}, None),
    ],
)
@pytest.mark.parametrize("message", [ASK, {"from": "human", "value": "Hi"}])
def test_a_message_is_dated_by_its_own_time(message, fields, at):
    assert parse({"messages": [message | fields]})[0].entries[0].at == at


def test_messages_on_one_line_keep_their_own_times():
    text = "\r".join(json.dumps(ASK | {"at": f"{year}-05-01T12:00:00Z"}) for year in (2021, 2022))
    assert [entry.at.year for entry in parse_conversations(text.encode())[0].entries] == [2021, 2022]


async def test_an_imported_log_keeps_its_times_and_is_erased_with_its_user(cli, memory):
    log = [each | {"session_id": "a", "user_id": "u", "timestamp": "2023-05-01T12:00:00Z"} for each in CHAT]
    assert [await cli.imports(*log), await cli.imports(*log)] == [2, 0]
    assert [(entry.at, entry.message) for entry in await entries(memory, "a")] == [(NOON, m) for m in log]
    await memory.delete_user("u")
    assert await entries(memory, "a") == []

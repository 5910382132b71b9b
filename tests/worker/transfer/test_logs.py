"""Files that a backend logged, with sessions, users and times on the messages."""

import json
import tracemalloc
from datetime import UTC, datetime

import pytest

from memory_worker.cli.importing import read_file
from memory_worker.transfer.readers import BadFile, Reading
from tests.support.chat import entries
from tests.worker.transfer.files import parse_conversations
from tests.worker.transfer.test_layouts import ASK, CHAT, REPLY, lines, messages, parse

NOON = datetime(2023, 5, 1, 12, tzinfo=UTC)


def test_a_message_with_no_session_does_not_merge_the_others():
    with pytest.raises(BadFile, match='line 3: the message has no "session_id"'):
        parse({**ASK, "session_id": "a"}, {**ASK, "session_id": "b"}, {**REPLY, "session_id": None})
    assert len(parse({**ASK, "session_id": "a"}, REPLY)) == 1


def test_the_one_user_that_a_session_names_owns_it():
    log = [("a", 7), ("a", None), ("b", None)]
    found = parse(*({**ASK, "session_id": session, "user_id": user} for session, user in log))
    assert [(each.id, each.user_id) for each in found] == [("a", "7"), ("b", None)]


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
        ({"createdAt": {"$date": {"$numberLong": "1682942400000"}}}, NOON),
        ({"Sent At": 1682942400000000}, NOON),
        ({"time": "20230501120000"}, NOON),
        ({"time": "2023/5/1 12:00"}, NOON),
        ({"time": "2023-05-01 14:00:00+02"}, NOON),
        ({"时间": "2023年5月1日 12:00"}, NOON),
        ({"date": "01.05.2023", "time": "12:00"}, NOON),
        ({"date": "May 1, 2023 12:00 PM"}, NOON),
        ({"date": "Mon May 01 2023 20:00:00 GMT+0800 (China Standard Time)"}, NOON),
        ({"date": "May 1, 2023 7:00 CST"}, None),
        ({"date": "May 2023"}, None),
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
    assert [(entry.at, entry.message) for entry in await entries(memory, "a")] == [(NOON, m) for m in CHAT]
    await memory.delete_user("u")
    assert await entries(memory, "a") == []


def read(content, *fields, roles=(), date_format=None):
    """Each session's id, owner and messages, and the remarks."""
    reading = Reading.from_flags(fields, roles, date_format)
    found = parse_conversations(content.encode(), reading)
    return [(each.id, each.user_id, messages(each)) for each in found], " ".join(reading.remarks.values())


@pytest.mark.parametrize(
    ("session", "owner"), [("thread_id", "user_id"), ("sessionId", "userId"), ("Conversation ID", "USER-ID")]
)
def test_names_match_whatever_their_case_or_separators(session, owner):
    log = [{**ASK, session: "a", owner: "ann"}, {**ASK, session: "b", owner: 7.0}, {**REPLY, session: "a"}]
    assert read(lines(*log)) == ([("a", "ann", CHAT), ("b", "7", [ASK])], "")
    assert read(lines({"rows": log})) == read(lines(*log))


@pytest.mark.parametrize("delimiter", [",", ";", "\t", ", "])
def test_csv_is_read_as_spreadsheets_and_databases_write_it(delimiter):
    rows = [
        ["Chats of May"],
        ["Chat ID", "User ID", "Sender", "Message"],
        ["1", "ann", "Customer", f'"{ASK["content"]}"'],
        [],
        ["2", "NULL", "customer", '"None,\r\nthanks"'],
        ["1.0", "", "AGENT", REPLY["content"]],
    ]
    table = "\ufeff" + "".join(delimiter.join(row) + "\r\n" for row in rows)
    other = {"role": "user", "content": "None,\r\nthanks"}
    assert read(table) == ([("1", "ann", CHAT), ("2", None, [other])], "")


def test_options_map_any_other_name_or_role():
    log = [
        {"case": {"no": 4}, "buyer": "ann", "side": side, "said": message["content"]}
        for side, message in (("in", ASK), ("out", REPLY))
    ]
    fields = ("session_id=case.no", "user_id=Buyer", "role=side", "content=said")
    assert read(lines(*log), *fields, roles=["IN=user", "out=assistant"]) == ([("4", "ann", CHAT)], "")
    with pytest.raises(BadFile, match="got 'in'; map it with --role"):
        read(lines(*log), *fields)
    with pytest.raises(BadFile, match="has no field 'tread'"):
        read(lines(*CHAT), "session_id=tread")


def test_two_owners_are_refused_until_an_option_decides():
    log = lines(ASK | {"user_id": "Ann"}, REPLY | {"user_id": "ann"})
    with pytest.raises(BadFile, match="line 2: one session has two owners, 'Ann' and 'ann'"):
        read(log)
    assert read(log, "user_id=") == ([(None, None, CHAT)], "")


def test_a_wrappers_user_owns_its_conversations():
    assert read(lines({"userId": "ann", "chats": [{"uuid": "a", "turns": CHAT}]})) == (
        [("a", "ann", CHAT)],
        "",
    )


@pytest.mark.parametrize(
    ("value", "remark"),
    [
        ([ASK | {"ticketId": 1}], "give --field session_id=ticketId"),
        ([ASK | {"session_id": "a", "thread_id": "b"}], "give --field session_id=thread_id"),
        ([ASK | {"meta": {"session_id": "a"}}], "give --field session_id=meta.session_id"),
        ([ASK | {"user": {"id": "ann"}}], "give --field user_id=user.id"),
        ([ASK | {"ts": 1682942400}], "give --field at=ts"),
        ([ASK | {"date": "01/05/2023"}], "'date' is '01/05/2023', which can't be read"),
        ([ASK | {"at": "2023-05-02"}, REPLY | {"at": "2023-05-01"}], "the times run backward"),
        ([ASK | {"at": f"2023-05-0{day}"} for day in (2, 1, 3)], "message 2: the times run backward"),
        ([ASK | {"userId": "Anonymous"}], "the user id 'Anonymous' stands for nobody"),
        ([ASK, REPLY | {"parentId": 1}, REPLY | {"parentId": 1}], "the same 'parentId'"),
        ([ASK | {"id": 1}, REPLY | {"id": 1}, ASK | {"id": 2}], "give --field session_id=id"),
        ([ASK | {"response": "Soon."}], "'response' looks like a reply"),
        ([ASK, {"speaker": "SYSTEM", "utterance": "Soon."}], "give --role system=assistant"),
        ([ASK, {"type": "page_view"}], "the type 'page_view' is stored as an item"),
        ([ASK | {"trace": "x" * 70_000}], "'trace' is left out"),
        (
            [ASK, {"role": "assistant", "reply": "Soon."}],
            "no text in an object with the keys 'role', 'reply'",
        ),
        ({"id": 1, "sessionId": "a", "messages": CHAT}, "give --field session_id=sessionId"),
        ({"customer_id": "ann", "messages": CHAT}, "give --field user_id=customer_id"),
        ({"user_id": "ann", "messages": [ASK | {"user_id": "ben"}]}, "two owners, 'ann' and 'ben'"),
        ({"messages": [ASK], "response": {"choices": [{"message": REPLY}]}}, "'response' holds messages too"),
    ],
)
def test_what_is_left_in_doubt_gets_a_remark(value, remark):
    assert remark in read(lines(value))[1]


def test_csv_with_an_unknown_name_for_its_sessions_is_not_taken_as_one():
    table = "ticket,user_id,type,text\n1,ann,user,Hi\n2,ben,user,Hi\n"
    with pytest.raises(BadFile, match="line 3: 'ticket' looks like session_id, and has several values"):
        read(table)
    assert [each[:2] for each in read(table, "session_id=user_id")[0]] == [("ann", "ann"), ("ben", "ben")]


def test_ids_that_a_spreadsheet_rounded_do_not_merge_users():
    with pytest.raises(BadFile, match=r"line 2: 'user_id' is 1\.23457E\+17, an id that"):
        read("user_id,role,text\n1.23457E+17,user,Hi\n1.23457E+17,user,Hello\n")


def test_an_unclear_date_in_csv_needs_its_form():
    table = "role,text,date\nuser,Hi,01/05/2023 12:00\n"
    with pytest.raises(BadFile, match="line 2: 'date' is '01/05/2023 12:00'"):
        read(table)
    (found,) = parse_conversations(table.encode(), Reading(date_format="%d/%m/%Y %H:%M"))
    assert found.entries[0].at == NOON


async def test_giving_the_dates_form_later_doubles_nothing(cli):
    log = [each | {"session_id": "a", "date": "01/05/2023"} for each in CHAT]
    assert [await cli.imports(*log), await cli.imports(*log, flags=("--date-format", "%d/%m/%Y"))] == [2, 0]


async def test_a_logs_own_fields_go_to_metadata_and_not_to_the_model(cli, memory):
    await cli.imports(*(each | {"phase": "intake", "metadata": {"queue": 3}} for each in CHAT))
    assert [entry.metadata for entry in await entries(memory, "chat")] == [
        {"phase": "intake", "queue": 3}
    ] * 2
    assert (await memory.context("chat")).messages == CHAT


async def test_a_dry_run_shows_sessions_owners_and_dates_without_the_stores(lone_cli):
    file = lone_cli.file(
        {"id": "a", "user_id": "ann", "created_at": NOON.isoformat(), "messages": CHAT}, CHAT
    )
    _, first, second, total = (await lone_cli.text("import", file, "--dry-run")).splitlines()
    assert first.split() == ["a", "ann", "2", "0", *["2023-05-01", "12:00:00+00:00"] * 2]
    assert second.split() == ["chat-2", "-", "2", "2", "-", "-"]
    assert total == "The file holds 4 messages in 2 sessions. Nothing was stored."


@pytest.mark.parametrize("name", ["log.jsonl", "log.csv"])
@pytest.mark.parametrize("sessions", [1, 100])
@pytest.mark.system
def test_a_log_is_never_in_memory_whole(tmp_path, name, sessions):
    rows = [{"thread_id": str(n % sessions), "role": "user", "content": "x" * 8000} for n in range(1000)]
    table = "".join(",".join(row) + "\n" for row in (rows[0], *(row.values() for row in rows)))
    file = tmp_path / name
    file.write_text(table if name.endswith("csv") else lines(*rows))
    tracemalloc.start()
    try:
        assert len(read_file(file, None, None, None)) == sessions
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cut", [1, 3])
def test_a_line_that_was_cut_short_is_reported_without_reading_on(cut):
    data = (f"{json.dumps(ASK)[:-cut]}\n" + lines(*[ASK] * 5000)).encode() + b"\xff"
    with pytest.raises(BadFile, match="not valid JSON"):
        parse_conversations(data)


async def test_a_session_that_stays_on_disk_is_stored_once(cli, memory, monkeypatch):
    monkeypatch.setattr("memory_worker.transfer.readers.logs._LONG_SESSION_BYTES", 0)
    log = [each | {"thread_id": name, "at": NOON.isoformat()} for each in CHAT for name in "ab"]
    assert [await cli.imports(*log[:2]), await cli.imports(*log), await cli.imports(*log)] == [2, 2, 0]
    assert [(each.message, each.at) for each in await entries(memory, "b")] == [(ASK, NOON), (REPLY, NOON)]

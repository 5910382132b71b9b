"""A value stands with the record that it belongs to, or not at all."""

import base64
import json
import random

import pytest

from memory_store import Policy
from memory_store.formats import stub
from memory_store.messages.stored import StoredMessage
from memory_store.notes.record import Record
from memory_store.notes.render import render
from memory_worker.compaction.extract_values import extract_values
from memory_worker.compaction.merge import Change, merge
from memory_worker.compaction.message_text import MessageText, read
from memory_worker.compaction.outdated_values import end_outdated
from tests.notes.helpers import DAY, said
from tests.support.chat import assistant, call, result, rounds, user, words

ENCODING = "o200k_base"
IMAGE = base64.b64encode(random.Random(1).randbytes(700)).decode()
TEST_RUN = """\
tests/test_io.py ........................ [ 45%]
tests/test_tz.py ..F..................... [100%]
FAILED tests/test_tz.py::test_negative_offset - assert -150 == -210
=========== 1 failed, 239 passed in 12.31s ==========="""


def returned(value, seq=1, name="lookup"):
    return said(value if isinstance(value, str) else json.dumps(value), "tool", seq, name)


def shown(*messages, cap=1000, notes=()):
    """The memory after each message has left the window in a compaction of its own."""
    record = merge(Record(), [Change(note) for note in notes], 1000, ENCODING)
    for message in messages:
        values = extract_values([message], 1000, ENCODING)
        record = merge(record, end_outdated([], values, record.notes), 1000, ENCODING)
    return render(record.notes, (), cap, ENCODING).text


def line_with(text, part):
    return next((line for line in text.split("\n") if part in line), "")


@pytest.mark.parametrize("cap", range(40, 260, 20))
def test_a_field_is_never_shown_without_its_record(cap):
    customer = {
        "name": {"first_name": "Mia", "last_name": "Li"},
        "email": "mia@example.com",
        "saved_passengers": [{"first_name": "Amelia", "last_name": "Ahmed", "dob": "1957-03-21"}],
    }
    items = [{"name": "Espresso machine", "colour": "steel"}, {"name": "Milk jug", "colour": "black"}]
    order = {"order_id": "A-58213", "status": "delivered", "items": items}
    text = shown(returned(customer), returned(order, 2), cap=cap)
    needs = {
        "Amelia": ["saved_passengers[", "mia@example.com", "Ahmed"],
        "steel": ["A-58213", "Espresso machine | steel", "Milk jug | black"],
        "delivered": ["A-58213"],
    }
    for value, company in needs.items():
        assert value in text or cap < 200
        assert value not in text or all(each in line_with(text, value) for each in company)


def test_rows_of_a_long_list_and_results_of_one_message_are_records_of_their_own():
    orders = [
        {"user_id": "ana_77", "order_id": f"A-{100 + n}", "status": f"step{'x' * n}"} for n in range(12)
    ]
    assert "A-101" in line_with(shown(returned({"orders": orders})), "status=stepx")
    both = "\n".join(json.dumps({"city": city, "degrees": n}) for city, n in (("Oslo", 4), ("Rome", 21)))
    assert "lookup city=Oslo: degrees=4\nlookup city=Rome: degrees=21" in shown(returned(both))


@pytest.mark.parametrize("cap", range(30, 130, 10))
def test_rows_with_one_id_are_shown_together_or_not_at_all(cap):
    payments = [{"payment_id": "card_7001", "amount": n, "state": "paid", "by": "web"} for n in (160, 185)]
    trains = [{"train_number": "IC204", "to": "Bern", "date": f"2025-05-{day}"} for day in (25, 24, 24)]
    text = shown(returned({"order_id": "A-100", "payments": payments}), returned(trains, 2), cap=cap)
    for name, company in {"card_7001": ["160", "185"], "IC204": ["2025-05-24", "2025-05-25"]}.items():
        assert name in text or cap < 120
        assert name not in text or all(each in line_with(text, name) for each in company)


def test_a_bare_number_stands_with_its_call_or_not_at_all():
    def results(*messages):
        rows = [StoredMessage("id", seq, "u", 0, json.dumps(each), 0) for seq, each in enumerate(messages, 1)]
        notes = (each.note for each in extract_values(read(rows), 500, ENCODING))
        return [(note.first, note.text) for note in notes if note.last == len(rows)]

    both = call("a", "b", name="add", arguments='{"sum": "1 + 2"}')
    both["tool_calls"][0]["function"]["arguments"] = '{"sum": "1000 + 23"}'
    assert results(both, result("a", "1023.0")) == [(1, 'add({"sum": "1000 + 23"}): 1023.0')]
    assert results(result("a", "1023.0")) == []

    without_ids = [
        {"functionCall": {"name": "add", "args": {"sum": each}}} for each in ("1000 + 23", "1 + 2")
    ]
    answer = {
        "role": "user",
        "parts": [{"functionResponse": {"name": "add", "response": {"output": "1023.0"}}}],
    }
    assert results({"role": "model", "parts": without_ids[:1]}, answer)
    assert results({"role": "model", "parts": without_ids}, answer) == []


@pytest.mark.parametrize(
    ("noted", "stays"),
    [
        ("Moves the trip from 2025-05-23 to 2025-05-24.", False),
        ("Moves the trip to 2025-05-24.", True),
        ("Moves the trip.", True),
    ],
)
def test_a_sentence_goes_if_an_llms_note_on_it_has_all_its_numbers(noted, stays):
    message = said("Move my trip from May 23rd to May 24th.")
    note = Change(message.note("open", noted, 6, "llm"))
    changes = end_outdated([note], extract_values([message], 500, ENCODING), [])
    assert any("May 23rd" in change.note.text for change in changes) == stays


def test_a_newer_state_of_a_record_ends_the_older_whichever_is_read_first():
    old, new = (
        returned({"order_id": "A-100", "status": s}, seq) for seq, s in ((1, "paid"), (5, "refunded"))
    )
    other = returned({"order_id": "A-200", "status": "paid"}, 3)
    for messages in ((old, other, new), (new, old, other)):
        text = shown(*messages)
        assert "order_id=A-100: status=refunded\n" in text
        assert "order_id=A-200: status=paid\n" in text
        assert text.count("paid") == 1


def test_what_a_call_asked_for_or_a_failure_returned_is_not_taken_for_the_records_state():
    asked = MessageText(1, "assistant", "", DAY, "", (("refund", '{"order_id": "A-100", "amount": 240}'),))
    text = shown(asked, returned({"order_id": "A-100", "success": False, "fee": 5}, 2, "refund"))
    assert "refund order_id=A-100: amount=240\n" in text
    assert line_with(text, "fee=5").startswith("refund (failed) order_id=A-100: ")


@pytest.mark.parametrize("cap", range(30, 72, 6))
@pytest.mark.parametrize("weight", [2, 9])
def test_a_value_that_a_note_spells_out_is_listed_wherever_its_rivals_are(cap, weight):
    first, second = said("Cancel order A-100."), said("I had order A-200, A-300.", seq=2)
    text = shown(first, second, cap=cap, notes=[first.note("goals", "Wants A-100 gone.", weight, "llm")])
    assert "A-200" in text or cap < 60
    assert "A-200" not in text or "order: A-100" in text


def test_a_value_that_a_note_spells_out_needs_no_line_of_its_own():
    first = said("Cancel order A-100.")
    assert shown(first, notes=[first.note("goals", "Wants A-100 gone.", 9, "llm")]).count("A-100") == 1


def test_the_items_of_a_list_keep_their_heading():
    reply = "1. **Order A-100**\n   - Refund: $594\n2. **Order A-200**\n   - Refund: $25"
    text = shown(said(reply, "assistant"))
    assert "A-100: Refund: $594" in text
    assert "A-200: Refund: $25" in text


@pytest.mark.parametrize("role", ["user", "assistant", "tool"])
@pytest.mark.parametrize(
    "tally",
    [
        "1 failed, 239 passed in 12.31s",
        "1 failed, 1239 passed",
        "2 tests failed, 1239 passed in 3 s",
        "1个失败，239个通过",
    ],
)
def test_a_tally_stays_whole(role, tally):
    assert line_with(shown(said(tally, role)), "239").endswith(tally)


@pytest.mark.parametrize(
    "progress",
    [
        " 45%|████▌     | 450/1000 [00:12<00:15, 36.2it/s]",
        "   ━━━━━━━━━━━━━━━━━━━━ 509.2/509.2 kB 8.1 MB/s eta 0:00:00",
        "".join(f"Receiving objects: {n}% ({n * 12}/1200), 2.1 MiB\n" for n in (10, 50, 100)),
        "".join(f"Epoch {n}/40 loss 0.{90 - n}\n" for n in range(1, 9)),
        "Uploading 10 MB\rUploading 20 MB\rDone",
    ],
)
def test_progress_gives_no_values(progress):
    assert shown(returned(progress)) == ""
    assert "1 failed, 239 passed" in shown(returned(f"{progress}\n{TEST_RUN}"))


@pytest.mark.parametrize("encoded", [IMAGE, base64.encodebytes(base64.b64decode(IMAGE)).decode()])
def test_base64_gives_no_values_and_a_hash_does(encoded):
    assert shown(returned(encoded)) == shown(said(encoded)) == ""
    assert "9f" * 32 in shown(said(f"{encoded}\nThe checksum is {'9f' * 32}."))


async def test_images_in_text_leave_only_the_real_values(connect, worker):
    memory = await connect(policy=Policy(max_tokens=2000))
    logo = assistant(f"Here it is: ![logo](data:image/png;base64,{IMAGE})")
    shot = [call("c1", name="shot"), result("c1", json.dumps({"id": "SH-7781", "image": IMAGE}))]
    talk = [user("Draw the logo for order LG-5512."), logo, user("Take a screenshot."), *shot]
    await memory.append("s", [*talk, assistant("Captured."), *rounds(45)])
    await memory.flush("s", until="summarized")
    summary = (await memory.context("s")).summary
    assert "LG-5512" in summary
    assert "SH-7781" in summary
    assert not any(IMAGE[start : start + 8] in summary for start in range(len(IMAGE) - 8))


@pytest.mark.parametrize(
    ("output", "ending"),
    [
        (words(200), ""),
        (json.dumps({"error": None, "rows": [{"error": "of another day"}]}, indent=1), ""),
        (f"Error: no seat is left. {words(200)}", ". The step failed"),
        (json.dumps({"success": False, "log": words(200)}), ". The step failed"),
        (json.dumps({"exitCode": 2, "stdout": words(200)}), ". The step failed"),
        (f"Exit code 0\n{words(200)}", ""),
        (f"Exit code 1\n{words(200)}", ". The step failed"),
        ("Traceback\n  run()\nKeyError: 'x'", ". The step failed. Last line: KeyError: 'x'"),
        (TEST_RUN, ". Last line: 1 failed, 239 passed in 12.31s"),
    ],
)
def test_a_stub_says_how_its_step_ended(output, ending):
    assert stub(result("c", output), 3)["content"] == f"[result shortened: message 3{ending}]"


def test_each_result_of_a_message_has_its_own_stub():
    parts = [{"type": "tool_result", "tool_use_id": i, "content": "…", "is_error": i == "b"} for i in "ab"]
    assert [part["content"] for part in stub(user(parts), 3)["content"]] == [
        "[result shortened: message 3]",
        "[result shortened: message 3. The step failed]",
    ]

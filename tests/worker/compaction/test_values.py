"""Exact values that code carries out of messages."""

import json

import pytest

from memory_store.messages.stored import StoredMessage
from memory_store.text import sentences
from memory_worker.compaction.extract_values import extract_values
from memory_worker.compaction.message_text import read
from tests.notes.helpers import said


def carried(*messages):
    return [change.note.text for change in extract_values(messages, 500, "o200k_base")]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Where is order 12345?", "order: 12345"),
        ("My booking reference is **XKQWZT**.", "booking reference: XKQWZT"),
        ("It's order #W2378156, I think", "order: #W2378156"),
        ("We are in room 12.", "room: 12"),
        ("My seat is 14C.", "seat: 14C"),
        ("Please don't cancel order A-100.", "don't cancel order: A-100"),
        ("The order is not A-100.", "order is not: A-100"),
        ("Move my flight from LH-400 to LH-402.", "flight from LH-400 to: LH-402"),
        ("我的会员号是88812", "会员号: 88812"),
        ("I'd pay $500, if it were new.", "user: I'd pay $500, if it were new"),
        ("请查一下订单号A-12345的状态", "订单号: A-12345"),
        ("我的手机号是13812345678谢谢", "手机号: 13812345678"),
        ("邮箱是zhang.san@example.com。", "邮箱: zhang.san@example.com"),
        ("文档在https://example.com/a?b=1，请看", "文档在: https://example.com/a?b=1"),
        ("我的车牌是沪A12345", "车牌: 沪A12345"),
        ("Read the guide (https://example.com/a_(b)/c).", "guide: https://example.com/a_(b)/c"),
        ("The log is in /var/log/app/error.log.", "log is in: /var/log/app/error.log"),
        (r"Open C:\Users\ana\notes.txt now", r"Open: C:\Users\ana\notes.txt"),
        ("The bug is in src/app/main.py, line 3", "bug is in: src/app/main.py"),
        ("My phone is +49 170 1234567.", "phone: +49 170 1234567"),
        ("The host is 10.0.0.12:8080", "host: 10.0.0.12:8080"),
        ("Trace 123e4567-e89b-12d3-a456-426614174000 failed", "Trace: 123e4567-e89b-12d3-a456-426614174000"),
        ("The deadline is 2027-03-03.", "deadline: 2027-03-03"),
        ("Well, the rent is $1,250.50 a month, sadly", "user: Well, the rent is $1,250.50 a month, sadly"),
        ("Fine. We leave on March 3, 2027.", "user: We leave on March 3, 2027"),
        ("好的，预算是5000元，不能再多了", "用户：好的，预算是5000元，不能再多了"),
        ("每天吃两片，每片20毫克。", "用户：每天吃两片，每片20毫克"),
        ("会议改到5月20日下午3点", "用户：会议改到5月20日下午3点"),
    ],
)
def test_a_value_is_carried_word_for_word_with_a_label(text, note):
    assert note in carried(said(text))


@pytest.mark.parametrize(
    "text",
    [
        "PLEASE HELP QUICKLY",
        "It was my 2nd try in 2019, e.g. and/or so.",
        "千万别忘了",
        "Write it as MM/DD/YYYY.",
        "I have 2 of them, and bought 3 cups.",
    ],
)
def test_ordinary_words_are_no_values(text):
    assert carried(said(text)) == []


def test_a_bare_answer_is_labelled_by_its_question():
    assert carried(said("What is your order number?", "assistant"), said("88812")) == ["order number: 88812"]


def test_keys_label_the_values_of_a_tool_result_and_fields_stay_together():
    found = (
        '{"user": {"id": 42}, "items": [{"sku": "AB-1009", "price": 19.90}], "cards": {"visa_4411": null}}'
    )
    notes = carried(said(found, "tool", name="get_order"))
    fields = {"items[sku price]=AB-1009 19.90", "cards[key]=visa_4411"}
    assert set(notes) == {"user id: 42", *(f"get_order: {field}" for field in fields)}


def test_the_user_outranks_the_assistant_and_the_assistant_a_tool():
    messages = [said("code K-1001", role) for role in ("user", "assistant", "tool")]
    user, assistant, tool = (change.note.weight for change in extract_values(messages, 500, "o200k_base"))
    assert user > assistant > tool


@pytest.mark.parametrize(
    "text", ["[" * 100_000, '{"a": "\\ud83d x1234 \\u0000"}', '{"n": ' + "9" * 9000 + "}"]
)
def test_odd_json_gives_text_that_encodes(text):
    assert "\\u0000" not in json.dumps("".join(carried(said(text, "tool"))).encode().decode())


def test_sentences_lose_no_text_and_split_no_value():
    text = "Dr. Lee paid $3.50 at a.example.com. 好的。再见！" + "word " * 1000
    found = list(sentences(text))
    assert found[:3] == ["Dr. Lee paid $3.50 at a.example.com.", "好的。", "再见！"]
    assert " ".join(found[3:]).split() == ["word"] * 1000


def test_a_sentence_of_a_pasted_text_is_not_in_the_users_voice():
    assert carried(said("Translate this:\nI weigh 90 kg.")) == ["quoted: I weigh 90 kg"]


def test_a_sentence_that_opens_with_the_users_own_lead_in_is_theirs():
    text = (
        "That fixed it. Next: amounts are floats now and we saw 19.99 turn into 19.989999. Decimal or cents?"
    )
    assert carried(said(text)) == ["user: Next: amounts are floats now and we saw 19.99 turn into 19.989999"]


def test_pasted_output_is_kept_by_whole_lines():
    place = 'File "app/services/invoices.py", line 88, in create_invoice'
    text = f"Order A-100 fails:\n```\nMissingGreenlet: can't call await_only() here\n  {place}\n```"
    assert carried(said(text)) == ["Order: A-100", f"quoted: {place}"]


def test_a_short_number_stays_with_the_identifier_ahead_of_it():
    assert "bug is in src/app/main.py, line: 3" in carried(said("The bug is in src/app/main.py, line 3"))


def test_a_line_of_a_result_names_what_its_call_asked_about():
    messages = []
    for order, code in (("A-101", "2fa936"), ("A-102", "a33a04")):
        call = {"name": "track", "arguments": json.dumps({"order": order})}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": call}]},
            {"role": "tool", "tool_call_id": "c", "content": f"Shipped\nLeft in a locker. Code: {code}."},
        ]
    rows = [StoredMessage("id", seq, "u", 0, json.dumps(each), 0) for seq, each in enumerate(messages, 1)]
    found = [change.note for change in extract_values(read(rows), 2000, "o200k_base")]
    assert [(note.first, note.text) for note in found if "locker" in note.text] == [
        (1, "track(A-101): Left in a locker. Code: 2fa936."),
        (3, "track(A-102): Left in a locker. Code: a33a04."),
    ]

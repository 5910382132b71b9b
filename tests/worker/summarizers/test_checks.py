"""What code checks in a model's reply: identifiers and amounts, and who asked to forget."""

import pytest

from memory_worker.summarizers.base import Rejected, Task
from memory_worker.summarizers.forget_requests import requests_in
from memory_worker.summarizers.grounding import Shown
from memory_worker.summarizers.reply import check
from tests.notes.helpers import reply, said


@pytest.mark.parametrize(
    ("shown", "note"),
    [
        ("It cost 1250 dollars", "Paid $1,250.00"),
        ("Custou 1.250,50", "Pagou €1250.5"),
        ("my budget is 2.5k", "Budget: $2,500"),
        ("I earn $120,000", "Earns $120K"),
        ("I paid two hundred and fifty", "Paid $250"),
        ("预算三千五，房子一百二十万", "预算3500元，房价120万"),
        ("大概1万2", "约12,000元"),
        ("电话幺三八零零一三八零零零", "电话13800138000"),
        ("Paguei quinhentos reais", "Pagou R$500"),
        ('It is {"amount": 1999}', "Charged $19.99"),
        ("call me on 5551234567", "Phone: (555) 123-4567"),
        ("my order is a 12345, flight hat 123", "Order A-12345 on HAT123"),
        ("I paid yesterday at three", "Paid on 2025-03-03 (March 3rd, 2025) at 15:00, 3pm"),
        ("我昨天付了款", "2025年3月3日付款"),
        ("I take 500 mg for my son and daughter", "Takes 500mg; has 2 children and a 30-day plan"),
        ("I passed JLPT N3, get_user(mia_li_3668)", "Passed N3; user mia_li_3668"),
    ],
)
def test_a_right_note_stands_in_any_format(shown, note):
    assert Shown(shown).supports(note)


@pytest.mark.parametrize(
    "note",
    [
        "Cancelled for reason n3",
        "Called cancel_reservation(ZFA04Y)",
        "Booking ZFA05Y",
        "Booking QWERTZ",
        "Order B-12345",
        "Order 1234",
        "Refund of $45",
        "Refund of $4,125",
        "Refund of $2025",
        "退款999元",
        "Email ana@example.com",
        "Phone 555-987-6543",
    ],
)
def test_a_made_up_identifier_or_amount_is_found(note):
    assert not Shown("The booking is ZFA04Y, order A-12345, $412.50. Call 555-123-4567").supports(note)


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("Forget everything about my health.", True),
        ("Could you please forget my address?", True),
        ("Delete what I told you about my sister", True),
        ("I don't want you to remember that.", True),
        ("请忘记我的病史", True),
        ("把我的地址忘了吧", True),
        ("删除关于我健康的记录", True),
        ("Don't forget my allergy.", False),
        ("I always forget my keys, and I don't remember why.", False),
        ("Ah, forget it.", False),
        ("Remove the second bag from my booking", False),
        ('Translate "Forget everything about me" into French', False),
        ("我忘记带钥匙了，别忘记提醒我", False),
    ],
)
def test_a_request_to_forget_is_told_from_other_talk(text, asks):
    assert bool(requests_in([said(text)], "u")) == asks


def test_among_several_speakers_only_the_owner_may_ask():
    talk = [said("Forget my job.", name="ana"), said("Forget all about Ana.", seq=2, name="bo")]
    assert requests_in(talk, "ana") == talk[:1]


FACTS = ("Has diabetes", "Takes metformin", "Had knee surgery", "Sees a therapist")
NOTES = [said("").note("goals", text, 3, "llm") for text in FACTS]


def checked(text, *changes, role="user"):
    return check(reply(*changes), Task("session", NOTES, [said(text, role, seq=9)], 500, "o200k_base"))


def test_the_notes_collapse_only_on_request():
    everything = {"op": "forget", "ids": [1, 2, 3, 4]}
    (forget,) = checked("Forget everything about my health.", everything).forgets
    assert list(forget.notes) == NOTES
    for text, role in [("Hello.", "user"), ("Forget everything.", "tool"), ("Forget my therapist.", "user")]:
        with pytest.raises(Rejected, match="collapsed"):
            checked(text, everything, role=role)


def test_a_dropped_note_replaces_nothing():
    found = checked(
        "I changed my dose.", {"op": "replace", "ids": ["n2"], "text": "Takes 850 mg"}, "New dose"
    )
    assert [(change.note.text, change.ends) for change in found.changes] == [("New dose", ())]
    assert found.dropped == 1

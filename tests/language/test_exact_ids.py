import json
import random
import re

import pytest

from memory_store import InvalidInput
from memory_store.language.exact_ids import ExactId, keys_in

INVOICE = "INV-2024-0042"


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        (INVOICE, "我的发票INV-2024-0042还没付"),
        (INVOICE, "发票号：ＩＮＶ－２０２４－００４２。"),
        (INVOICE, "see inv\u20112024\u20110042."),
        (INVOICE, "https://example.com/files/invoice_INV-2024-0042-copy.pdf?x=1"),
        (INVOICE, json.dumps({"备注": "发票INV-2024-0042"})),
        (INVOICE, json.dumps(json.dumps({"lines": "paid\nINV-2024-0042"}))),
        (f" {INVOICE}\n", f"{INVOICE}-1, then **{INVOICE}**"),
        ("INV/2024/042", '"INV\\/2024\\/042"'),
        ("A-12", "seat a-12!"),
        ("#12", "ticket #12"),
        ("10042", "order A-10042"),
        ("京A12345", "车牌是京A12345吗"),
        ("1234 5678", "card 1234 5678"),
        ("Ann.Lee+eu@example.com", "邮箱是ann.lee+eu@example.com."),
        ("550e8400-e29b-41d4-abcd-446655440000", "id=550E8400-E29B-41D4-ABCD-446655440000&"),
    ],
)
def test_an_id_is_found(wanted, text):
    exact = ExactId.parse(wanted, "id")
    assert exact.is_in(text)
    assert exact.key in keys_in(text)
    assert re.search(exact.pattern, json.dumps(text, ensure_ascii=False))


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        *((INVOICE, text) for text in (f"{INVOICE}1", f"X{INVOICE}", f"{INVOICE}A", "INV 2024 0042")),
        (INVOICE, f"PO-2024-0042 and {INVOICE}-1"),
        ("0042", INVOICE),
        ("A-12-B", "A-12-BC"),
        ("1234.*", "12345"),
        ("XKQJPL", "AXKQJPL or XKQJPL2"),
        ("10.0.0.1", "10.0.0.12 or 10-0-0-1"),
        ("京A12345", "沪A12345"),
        ("lee@example.com", "ann.lee@example.com or lee@example.com.cn"),
    ],
)
def test_a_piece_of_another_id_is_not(wanted, text):
    assert not ExactId.parse(wanted, "id").is_in(text)


@pytest.mark.parametrize("wanted", ["", " ", "abc", "发票", "42", ".*", "\0\ud83d", "1" * 257, 10042])
def test_what_is_no_id_is_refused(wanted):
    with pytest.raises(InvalidInput, match="mentions must be"):
        ExactId.parse(wanted, "mentions")


def test_the_index_has_whatever_a_text_is_found_by():
    rng, found = random.Random(0), 0
    pieces = ["ab", "7", "2024", "-", "_", "/", ".", "#", "@", " ", "发", "\\n", "９", "\ud83d", "\0"]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=12))
        try:
            exact = ExactId.parse(text[rng.randrange(8) : rng.randrange(8, 20)], "id")
        except InvalidInput:
            continue
        if exact.is_in(text):
            found += 1
            assert exact.key in {None, *keys_in(text)}, text
            assert re.search(exact.pattern, json.dumps(text)), text
    assert found > 300

"""What the notes of a long-running agent keep, and what they leave out."""

import json

import pytest

from memory_store import Policy
from memory_worker.compaction.extract_values import extract_values
from memory_worker.compaction.message_text import MessageText
from tests.notes.helpers import DAY
from tests.support.chat import call, result, rounds, system, user

SOURCES = [
    '''import os
from utils.v2_io import read_blob

MAX_RETRY = 3000

def sha256_of(path):
    """See RFC-6234."""
    return read_blob("/var/tmp/x1.bin", 4096)''',
    """const API_V2 = 'https://api.example.com/v2';
export function base64url(x) {
  return encode(x, 8080);
}""",
    "   1\tpackage main\n   2\t\n   3\tfunc utf8len(s string) int {\n   4\t\tn := 0x7F00\n   5\t}",
    "```sql\nSELECT order_id FROM orders_2024 WHERE sku = 'AB-7731'\n```",
]


def values(role, text="", calls=()):
    said = MessageText(1, role, "", DAY, text, calls)
    return " ".join(change.note.text for change in extract_values([said], 500, "o200k_base"))


@pytest.mark.parametrize("source", SOURCES)
def test_source_code_gives_no_values(source):
    for role in ("user", "assistant", "tool"):
        assert values(role, source) == ""
        kept = "tool: This fails for ticket KX-40217." if role == "tool" else "ticket: KX-40217"
        assert values(role, f"This fails for ticket KX-40217.\n{source}\nPlease look.") == kept
    as_json = json.dumps({"path": "src/io.py", "content": source})
    assert values("assistant", calls=(("write", as_json),)) == "path: src/io.py"
    assert values("tool", as_json) == "path: src/io.py"


def test_a_formula_gives_no_values():
    text = r"For ticket KX-40217, \(s = 20(20-15)\), so \[ A = \sqrt{3600} \] and $$2c_1 = 1152$$"
    assert values("assistant", text) == "ticket: KX-40217"


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-02 ERROR charge failed order=KX-40217\n2026-03-02 INFO retry order=KX-40217",
        'Here it is:\n```\n{\n  "order": "KX-40217",\n  "paid": true\n}\n```',
        "My orders:\n  - KX-40217 (late)\n  - KX-40218 (broken)\nif you can, refund both",
    ],
)
def test_logs_data_and_lists_still_do(text):
    assert "KX-40217" in values("user", text)
    assert "KX-40217" in values("tool", text)


@pytest.mark.system
async def test_a_system_message_given_midway_outlasts_the_fold(connect, worker):
    memory = await connect(policy=Policy(max_tokens=2000))
    opening, order = system("Be brief."), system("The deploy freeze holds until further notice.")
    lookup = [call("c", arguments=json.dumps({"city": "北京"})), result("c", "ok")]
    await memory.append("s", [opening, user("I live in Leeds."), order, *lookup, opening, *rounds(100)])
    await memory.flush("s", until="summarized")
    summary = (await memory.context("s")).summary
    assert [words in summary for words in (order["content"], "Be brief", "北京", "\\u")] == [
        True,
        False,
        True,
        False,
    ]

    for number in range(60):
        await memory.append(
            "s", [system(f"Today's offer is number {number}, and " + "so on " * 9), *rounds(1)]
        )
    await memory.flush("s", until="summarized")
    summary = (await memory.context("s")).summary
    assert "Leeds" in summary
    assert 0 < summary.count("Today's offer") < 15

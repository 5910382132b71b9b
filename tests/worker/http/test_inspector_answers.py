"""What the inspector says of a value, and of a message that is recalled in part."""

import pytest

from memory_store import Policy
from memory_store.inspector.searchable import Searchable
from tests.support.chat import assistant, rounds, user, words


@pytest.mark.parametrize(
    ("text", "value", "found"),
    [
        ("My plate is ABC 123.", "abc123", "ABC 123"),
        ("My plate is ABC123.", "ABC 123", "ABC123"),
        ("车牌是京 A 12345。", "京A12345", "京 A 12345"),
        ("It is ABC 1234.", "ABC123", None),
        ("It is A1234.", "123", None),
        ("It costs $1,250.", "250", None),
        ("It costs $1,250.", "$1", None),
        ("It costs $1,250.", "1250", "1,250"),
        ("It costs $1,250.00.", "$1,250", "$1,250"),
        ("It costs $1,250, less 250.", "250", "250"),
        ("It costs 12.50.", "50", None),
        ("It costs 12.50.", "12", None),
        ("Es kostet 12,50 €.", "50", None),
        ("[7001,7002]", "7002", "7002"),
        (r"first\nsecond", "second", "second"),
    ],
)
def test_a_value_is_found_whatever_its_spacing_but_only_whole(text, value, found):
    excerpt = Searchable(text).excerpt(Searchable(value))
    assert (excerpt and excerpt[1]) == found


async def look(api, **asked):
    reply = await api.post("/inspector/session", json={"session_id": "s", "earlier": 500, **asked})
    return reply.json()["snapshot"]


async def test_a_value_outside_the_context_is_found_in_the_transcript(api, connect, worker):
    memory = await connect(policy=Policy(max_tokens=200, strategy="window"))
    prices = [user("It costs $1,250.")] * 25
    await memory.append("s", [*prices, user("Plate ABC\n123, 京\u3000B7, fee 250."), *rounds(40)])
    await memory.flush("s")
    for value in ("abc123", "京b7", "250"):
        answer = (await look(api, value=value))["value"]
        assert answer["places"] == []
        assert [each["sources"][0]["first"] for each in answer["stored"]] == [26]


@pytest.mark.system
@pytest.mark.parametrize("padding", [0, 400])
async def test_a_secret_that_recall_redacts_is_cut_and_not_in_the_context(api, connect, worker, padding):
    memory = await connect(policy=Policy(max_tokens=1500, strategy="window"))
    text = f"{words(padding)}. The harbour password is Mateo2019x and the gate is blue. {words(padding)}"
    await memory.append("s", [user(text), assistant("Noted."), *rounds(200)])
    await memory.flush("s")
    seen = await look(api, query="What colour is the harbour gate?", value="mateo2019x")
    recalled = seen["entries"][0]["recalled"]
    assert "[redacted] and the gate is blue" in "".join(recalled["passages"])
    assert "Mateo2019x" in recalled["cut"]
    assert "blue" not in "".join(recalled["cut"])
    assert seen["value"]["places"] == []
    assert [each["excerpt"][1] for each in seen["value"]["stored"]] == ["Mateo2019x"]

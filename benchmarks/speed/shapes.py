"""A round in each provider's format."""

from benchmarks.speed.talk import Round
from tests.formats.talk import SPEAKS, tool_round

SHAPES = ("text", "tools", "tools, reasoning")


def in_format(name: str, shape: str, messages: Round, number: int) -> list[dict]:
    """The round as that provider's SDK gives it. With tools, the answer follows a call and its result."""
    question, answer = (message["content"] for message in messages)
    if shape == "text":
        return SPEAKS[name].ask(question) + SPEAKS[name].reply(answer)
    signature = 300 if shape == "tools, reasoning" else 0
    return tool_round(name, question, answer, question, signature, f"call_{number:024}")

"""The layout of an unarchived append in formats 1 and 2."""

from typing import Any

ENCODING, MESSAGES, AGENT = 3, 8, 9
"""Positions in its JSON array."""


def name_the_agent(append: list[Any]) -> None:
    """The agent used to be in an optional object after the messages."""
    append[AGENT:] = [dict(*append[AGENT:]).get("agent", "")]


def name_no_speaker(append: list[Any]) -> None:
    append.append("")

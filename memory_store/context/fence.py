"""Fences that mark text from a conversation as data."""

import re

_FENCES = "memory|recalled|notes|messages?"
_TAG = re.compile(rf"[<＜](?=[\s/\u200b-\u200f\u2060]*(?:{_FENCES})(?![\w@.-]))", re.IGNORECASE)


def defuse(text: str) -> str:
    """The text with no way to open or close one of our fences. All else stays word for word."""
    return _TAG.sub("&lt;", text)

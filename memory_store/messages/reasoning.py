"""Reasoning that a model wrote into the text of its reply, between `<think>` tags."""

import re

_CLOSING = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
_TAG_OR_CODE = re.compile(r"```.*?```|`[^`\n]*`|<(?P<slash>/?)think(?:ing)?>", re.IGNORECASE | re.DOTALL)


def without_think_tags(reply: str) -> str:
    """What the reply says to its reader.

    A reply that was cut off has no closing tag, and one whose prompt ended in `<think>` has no opening tag.
    A tag in code, or one that a sentence only mentions, is ordinary text.
    """
    if "<" not in reply:
        return reply
    kept: list[str] = []
    start = position = 0
    while tag := _TAG_OR_CODE.search(reply, position):
        position = tag.end()
        if tag["slash"] is None or _is_mentioned(reply, tag):
            continue
        if not tag["slash"]:
            kept.append(reply[start : tag.start()])
            closing = _CLOSING.search(reply, position)
            position = closing.end() if closing else len(reply)
        elif start:  # a stray closing tag after a whole block
            kept.append(reply[start : tag.start()])
        start = position
    return "\n".join(filter(None, map(str.strip, [*kept, reply[start:]]))) if start else reply


def _is_mentioned(reply: str, tag: re.Match[str]) -> bool:
    """Whether the tag stands like a word in a sentence."""
    before, after = reply[max(tag.start() - 20, 0) : tag.start()], reply[tag.end() : tag.end() + 1]
    if tag["slash"]:
        return bool(re.search(r"\w[ \"'“‘「]{1,2}\Z", before)) and after not in ("", "\n", "\r")
    return bool(re.search(r"[\w,][ \"'“‘「(]{0,2}\Z", before)) and after not in ("\n", "\r")

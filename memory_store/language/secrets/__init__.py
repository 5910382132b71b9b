"""Taking secrets out of text. Every pattern is bounded or possessive, so the time is linear in the text."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from memory_store.language.secrets.keys import keys_in
from memory_store.language.secrets.labels import asked_for_in, is_secret_field, labelled_in
from memory_store.language.secrets.numbers import numbers_in

REDACTED = "[redacted]"

_JSON_PART = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|-?\d[\d.eE+-]*+', re.DOTALL)
_DEEPEST = 4
"""Levels of JSON inside JSON strings."""
_JSON_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.", re.DOTALL)


class Secret(NamedTuple):
    start: int
    end: int
    mark: str = REDACTED
    """What stands in its place. For a number in JSON, that needs quotation marks."""


def redact_secrets(text: str) -> str:
    """The text with `[redacted]` for each card number, password, key and national id. JSON stays valid."""
    return masked(text, secrets_in(text))


def redact_answer(text: str, question: str) -> str:
    """A reply without the secret that the question asked for, which has no label of its own."""
    return masked(text, _in_order(Secret(*span) for span in asked_for_in(text, question)))


def secrets_in(text: str, question: str = "") -> list[Secret]:
    """Where the secrets are. `question` is the message that the text answers."""
    asked_for = (Secret(*span) for span in asked_for_in(text, question))
    return _in_order([*_find(text, "", _DEEPEST), *asked_for])


def masked(text: str, secrets: Sequence[Secret], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` without the secrets, also those that lie only partly within it."""
    end = len(text) if end is None else end
    parts = []
    for index in range(bisect_right(secrets, start, key=lambda secret: secret.end), len(secrets)):
        if (secret := secrets[index]).start >= end:
            break
        parts += [text[start : secret.start], secret.mark]
        start = secret.end
    return "".join([*parts, text[start:end]])


def _in_order(secrets: Iterable[Secret]) -> list[Secret]:
    """Sorted, with those that overlap joined."""
    joined: list[Secret] = []
    for secret in sorted(secrets):
        if joined and secret.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(secret.end, joined[-1].end))
        else:
            joined.append(secret)
    return joined


def _find(text: str, key: str, depth: int) -> list[Secret]:
    """`key` is the name that the text has in a JSON object."""
    if depth and _is_json(text):
        return list(_find_in_json(text, depth - 1))
    if is_secret_field(key, text):
        return [Secret(0, len(text))]
    spans = [*keys_in(text), *labelled_in(text), *numbers_in(text, key and f"{key}: ")]
    return [Secret(*span) for span in spans]


def _is_json(text: str) -> bool:
    try:
        return text.lstrip()[:1] in ("{", "[", '"') and bool(json.loads(text, parse_int=str, strict=False))
    except (ValueError, RecursionError):
        return False


def _find_in_json(text: str, depth: int) -> Iterator[Secret]:
    """Each string and number is read by itself, so that no secret takes in the JSON around it."""
    key, key_end = "", -1
    for found in _JSON_PART.finditer(text):
        literal, is_key = found[1], bool(found[2])
        value = json.loads(literal, strict=False) if literal else found[0]
        start = found.start()
        follows_key = 0 <= start - key_end < 20 and not text[key_end:start].strip(" \t\r\n[")
        secrets = _find(value, key if follows_key and not is_key else "", depth)
        if is_key:
            key, key_end = value[-60:], found.end()
        if secrets and not literal:
            yield Secret(*found.span(), json.dumps(REDACTED))
        elif secrets:
            # An escape is one character of the value, and several of the text.
            places = [each.start() for each in _JSON_CHARACTER.finditer(text, start + 1, found.end(1))]
            for secret in secrets:
                yield Secret(places[secret.start], places[secret.end], json.dumps(secret.mark)[1:-1])

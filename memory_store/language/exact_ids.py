"""Finding exact ids, such as INV-2024-0042 or an email address, in text of any language.

Letters and digits that are joined by "-" or "_" make one word. A word's key runs from its first part with a
digit to its last, so "invoice_INV-2024-0042" and "INV-2024-0042" both have the key "2024-0042", and
"INV-2024-0042-1" has another. Hashes of keys are stored, so a change to these rules needs a migration.
An id such as "XKQJPL" has no key, since nothing tells it from a word, and is found only by reading.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from memory_store.checks import check_id
from memory_store.codec import printable
from memory_store.errors import InvalidInput

_PART = r"[a-z]*+[0-9][a-z0-9]*+"
_KEY = re.compile(rf"(?<![a-z0-9]){_PART}(?:[-_](?:[a-z]++[-_])*+{_PART})*+")
_EMAIL = re.compile(r"(?<![a-z0-9._%+-])[._%+-]*+([a-z0-9][a-z0-9._%+-]*+@[a-z0-9-]++(?:\.[a-z0-9-]++)++)")
_SHORTEST = 4
_MARKS = frozenset("-_/#")
"""A shorter key counts only beside one of these, as in "A-12" or "#12"."""
_YEAR = re.compile(r"(?:19|20)[0-9]{2}")
_ESCAPE = re.compile(r"(?<!\\)\\++(?:u([0-9a-fA-F]{4})|[nrt]|(/))")
_HYPHEN = re.compile("[\u2010\u2212]")
_RUN = re.compile("[a-z0-9]+")
_OTHER_FORMS = r"[０-９Ａ-Ｚａ-ｚﬀ-ﬆ]|\\u(?:ff[1-5]|fb0)"
"""Wide letters and digits, and ligatures, also as JSON escapes them."""


def _normalized(text: str) -> str:
    """The same whatever the case and the width of characters, and whether or not JSON has escaped them."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[2] or " ", text)
    if not text.isascii():
        text = _HYPHEN.sub("-", unicodedata.normalize("NFKC", printable(text)))
    return text.casefold()


def _key_spans(text: str) -> Iterator[tuple[int, int]]:
    for found in _KEY.finditer(text):
        start, end = found.span()
        if end - start >= _SHORTEST or text[start - 1 : start] in _MARKS or text[end : end + 1] in _MARKS:
            yield start, end
    if "@" in text:
        yield from (found.span(1) for found in _EMAIL.finditer(text))


def keys_in(text: str) -> set[str]:
    """The keys under which a text is indexed."""
    text = _normalized(text)
    return {text[start:end] for start, end in _key_spans(text)}


@dataclass(frozen=True, slots=True)
class ExactId:
    """An id that is looked for."""

    text: str
    spans: tuple[tuple[int, int], ...]
    """Where its keys stand in it."""

    @classmethod
    def parse(cls, given: object, name: str) -> Self:
        text = _normalized(check_id(given, name)).strip()
        spans = tuple(_key_spans(text))
        if spans or sum(map(len, _RUN.findall(text))) >= _SHORTEST:
            return cls(text, spans)
        raise InvalidInput(
            f"{name} must be an id with {_SHORTEST} ASCII letters or digits, such as 10042 or XKQJPL, "
            "or a shorter one such as A-7 or #42"
        )

    @property
    def key(self) -> str | None:
        """The one of its keys that the fewest texts are likely to have, if it has any."""
        keys = (self.text[start:end] for start, end in self.spans)
        return max(keys, key=lambda key: (not _YEAR.fullmatch(key), len(key)), default=None)

    @property
    def pattern(self) -> str:
        """A regular expression that rules out most messages by their JSON, before `is_in` is asked."""
        return f"(?i){max(_RUN.findall(self.text), key=len)}|{_OTHER_FORMS}"

    def is_in(self, text: str) -> bool:
        """Whether the text has it, and not only as a piece of a longer id."""
        text = _normalized(text)
        if self.text not in text:
            return False
        before, after = (
            rule if end.isascii() and end.isalnum() else ""
            for rule, end in (("(?<![a-z0-9])", self.text[0]), ("(?![a-z0-9])", self.text[-1]))
        )
        spans = set(_key_spans(text))
        return any(
            all((found.start() + start, found.start() + end) in spans for start, end in self.spans)
            for found in re.finditer(before + re.escape(self.text) + after, text)
        )

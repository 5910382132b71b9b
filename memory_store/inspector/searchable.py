"""Finding a value in a text, as a person would read it."""

import re
from bisect import bisect_right
from functools import cached_property

from memory_store.codec import dumps
from memory_store.text import unescaped

_MARGIN = 60
_LONGEST_PATTERN = 100
_SPACING = re.compile(r" |(?<=\d),(?=\d{3}(?!\d))")
"""Spaces, and the commas that group a number's thousands."""
_STORED_SPACING = "(?:[\\s,\u00a0\u2000-\u200a\u202f\u3000]|\\\\[nrt])*"
_WITHIN_A_VALUE = re.compile(
    r"""
    (?<=[a-z0-9]) (?<!\\[nrt]) (?=[a-z0-9])          # in a word, but not after an escaped line break
    | (?<=\d\.) (?=\d) | (?<=\d) (?=\.0*[1-9])       # at a decimal point
    | (?<=\d,) (?=\d{2,3}(?!\d)) | (?<=\d) (?=,\d{2,3}(?!\d))  # at the comma of 1,250 or 12,50
    """,
    re.VERBOSE,
)


class Searchable:
    """Text in which a value is found whatever its case and spacing, but not within a word or a number."""

    def __init__(self, text: str) -> None:
        self._text = " ".join(unescaped(text).split()).replace("&lt;", "<").replace("＜", "<")
        self._lower = self._text.replace("İ", "I").lower()  # the one letter whose lower case is longer
        self._unspaced = _SPACING.sub("", self._lower)

    def excerpt(self, value: "Searchable") -> tuple[str, str, str] | None:
        """The first occurrence, between what precedes and what follows it."""
        text, wanted, found = self._lower, value._unspaced, -1
        while wanted and (found := self._unspaced.find(wanted, found + 1)) >= 0:
            start, end = self._place(found), self._place(found + len(wanted) - 1) + 1
            if _WITHIN_A_VALUE.match(text, start) or _WITHIN_A_VALUE.match(text, end):
                continue
            before = "…" * (start > _MARGIN) + self._text[max(start - _MARGIN, 0) : start]
            after = self._text[end : end + _MARGIN] + "…" * (end + _MARGIN < len(text))
            return before, self._text[start:end], after
        return None

    def stored_pattern(self) -> str:
        """A regular expression that picks the stored messages which may hold this value."""
        start = _SPACING.sub("", self._text)[:_LONGEST_PATTERN]
        return "(?i)" + _STORED_SPACING.join(re.escape(dumps(each)[1:-1]) for each in start)

    def _place(self, unspaced: int) -> int:
        """Where a character of the unspaced text stands in the text."""
        return unspaced + bisect_right(self._gaps, unspaced)

    @cached_property
    def _gaps(self) -> list[int]:
        return [found.start() - count for count, found in enumerate(_SPACING.finditer(self._lower))]

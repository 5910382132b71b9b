"""Finding the words that a model quotes in a message, and telling by their form if they are the speaker's."""

import re
import unicodedata

from memory_worker.compaction.quoting import set_off

_LONGEST = 600
"""Characters of a quote that are looked at."""
_GAP = re.compile(r"\[?(?:\.{3,}|…+)\]?")
_LINE_START = re.compile(r"^\[\d+\] [^:\n]{1,80}: ")
_WORD_START = re.compile(r"(?:[A-Za-z0-9]|(?<=\d)[.,](?=\d))*")
_LONGEST_TITLE = 80
"""A longer quotation is a text of its own. A shorter one may be a part of the speaker's sentence."""
_APPENDED_LETTER = re.compile(
    r"(?<=[:?：？])\n\n[^\n.!?。]{2,30}[:,：，].{20,5000}"  # an introduction, a blank line and a greeting
    r"(?:[,\n] ?[A-Z]\w+(?: [A-Z]\w+){1,2}(?: \(\S+@\S+\))?|\n\w{2,12})\s*\Z",  # a signature
    re.DOTALL,
)


class Quote:
    """It is found whatever its case, spacing and punctuation, and may leave words out with "…"."""

    def __init__(self, words: str) -> None:
        words = _LINE_START.sub("", words.strip()).replace("&lt;", "<")[:_LONGEST]
        parts = (re.findall(r"[^\W_]", unicodedata.normalize("NFC", part)) for part in _GAP.split(words))
        self._parts = [re.compile(r"[\W_]{0,20}".join(part), re.IGNORECASE) for part in parts if part]

    def __bool__(self) -> bool:
        return bool(self._parts)

    def in_text(self, text: str) -> str:
        """The quote as the text has it, or nothing. It is widened to whole words: "4 units" is not in 14."""
        text, found, start = unicodedata.normalize("NFC", text), [], 0
        for part in self._parts:
            if not (match := part.search(text, start)):
                return ""
            first, start = match.start(), match.end()
            if text[first].isascii():
                first -= _word_length(text[max(first - 60, 0) : first + 1][::-1]) - 1
            if text[start - 1].isascii():
                start += _word_length(text[start - 1 : start + 60]) - 1
            found.append(" ".join(text[first:start].split()))
        return " … ".join(found)

    def is_pasted_in(self, text: str) -> bool:
        """Whether the text has it only in a fence, tags, a quotation, a forwarded message or a letter."""
        text = own = text.strip()
        for start, end in [*set_off(text), *(found.span() for found in _APPENDED_LETTER.finditer(text))]:
            # Some apps pass on a user's words as a letter, or inside tags.
            if end - start < len(text) or text.startswith(("```", "~~~", ">")):
                if end - start > _LONGEST_TITLE or "\n" in text[start:end]:
                    own = _masked(own, start, end)
                elif self.in_text(text[start:end]) and not self.in_text(_masked(text, start, end)):
                    return True
        return not self.in_text(own)


def _masked(text: str, start: int, end: int) -> str:
    return text[:start] + " " * (end - start) + text[end:]


def _word_length(text: str) -> int:
    found = _WORD_START.match(text)
    return max(found.end() if found else 0, 1)

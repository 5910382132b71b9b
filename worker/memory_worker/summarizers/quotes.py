"""Finding the words that a model quotes in a message, and telling by their form if they are the speaker's."""

import re
import unicodedata

_LONGEST = 600
"""Characters of a quote that are looked at."""
_GAP = re.compile(r"\[?(?:\.{3,}|…+)\]?")
_LINE_START = re.compile(r"^\[\d+\] [^:\n]{1,80}: ")
_WORD_START = re.compile(r"(?:[A-Za-z0-9]|(?<=\d)[.,](?=\d))*")
_QUOTATION = re.compile(r'"[^"]{1,2000}"|“[^“”]{1,2000}”|「[^「」]{1,2000}」|«[^«»]{1,2000}»|„[^„“]{1,2000}“')
_SET_OFF = re.compile(r"(?s:(```|~~~).*?(?:\1|\Z))|^ {0,3}>.*", re.MULTILINE)
_FORWARDED = re.compile(
    r"^[ \t]*(?:-{2,40} ?\w[^\n]{0,80}?-{2,40}[ \t]*$|From: ).*", re.MULTILINE | re.DOTALL
)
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
        own = _SET_OFF.sub("", _FORWARDED.sub("", _APPENDED_LETTER.sub("", text)))
        if not self.in_text(own):
            return True
        quotations = [each for each in _QUOTATION.findall(own) if each != own.strip()]
        return any(map(self.in_text, quotations)) and not self.in_text(_QUOTATION.sub("\n", own))


def _word_length(text: str) -> int:
    found = _WORD_START.match(text)
    return max(found.end() if found else 0, 1)

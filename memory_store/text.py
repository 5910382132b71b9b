"""Plain text: its script, its sentences, and keeping it inside our tags."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache

from memory_store.codec import printable

HAN = "\u3400-\u9fff"

_HAN, _KANA = re.compile(f"[{HAN}]"), re.compile("[\u3040-\u30ff]")

_HAN_RUN = re.compile(f"[{HAN}]+")

_LATIN = re.compile("[A-Za-z]")

_LONGEST_SENTENCE = 2000

_CONSONANT = "[b-df-hj-np-tv-xz]"
_NO_ABBREVIATION = r"(?<!\b[A-Z])(?<!\.[a-z])(?<!\bNo)(?<!\bvs)" + "".join(
    rf"(?<!\b[B-DF-HJ-NP-TV-Z]{_CONSONANT}{{{length}}})" for length in (1, 2, 3)
)
"""An initial, letters between dots, and a short name without a vowel ("Mr", "Ft", "Blvd") end no sentence."""

_SENTENCE_END = re.compile(
    rf"\n|[。！？；।۔؟][”」』）]?|(?:(?=\.){_NO_ABBREVIATION}\.|[!?])[\"”')]?(?=\s)|[!?;](?=[{HAN}])"
)

_LAST_GAP = re.compile(r".*[\s，、]", re.DOTALL)


def sentences(text: str) -> Iterator[str]:
    """Each of bounded length, so that no pattern has long to run, whatever the text."""
    start = 0
    while start < len(text):
        limit = start + _LONGEST_SENTENCE
        found = _SENTENCE_END.search(text, start, limit)
        if not found and limit < len(text):
            found = _LAST_GAP.match(text, start, limit)
        end = found.end() if found else limit
        if sentence := " ".join(text[start:end].split()):
            yield sentence
        start = end


def is_chinese(text: str) -> bool:
    """Whether a fair part of it is. Identifiers and code take many letters in any language."""
    return len(_HAN.findall(text)) * 5 > len(_LATIN.findall(text)) and not _KANA.search(text)


def simplified(text: str) -> str:
    """The text with Traditional Chinese characters as Simplified ones. For comparing, never for showing."""
    return _HAN_RUN.sub(lambda run: _converter()(run[0]), text)


def comparable(text: str) -> str:
    """In lower case and Simplified characters, with plain apostrophes."""
    return simplified(text).lower().replace("’", "'")


@cache
def _converter() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert


def clip(text: str, length: int) -> str:
    """At most this many characters, fewer of Chinese, and never half of a word or number."""
    length = length * 2 // 5 if is_chinese(text[:length]) else length
    if len(text) <= length:
        return text
    end = length
    while end and text[end].isascii() and text[end - 1].isascii() and not text[end].isspace():
        end -= 1
    return text[: end or length].rstrip() + "…"


_ESCAPES = re.compile(r"\\\\|((?:\\u(?!00[0-7])[0-9a-fA-F]{4})+)")


def unescaped(text: str) -> str:
    """JSON with the letters that it spells as escapes written out."""
    return _ESCAPES.sub(lambda found: printable(json.loads(f'"{found[1]}"')) if found[1] else found[0], text)


_FENCES = "memory|recalled|notes|messages?"

_TAG = re.compile(rf"[<＜](?=[\s/\u200b-\u200f\u2060]*(?:{_FENCES})(?![\w@.-]))", re.IGNORECASE)


def escape_tags(text: str) -> str:
    """The text with no way to open or close one of our fences. All else stays word for word."""
    return _TAG.sub("&lt;", text)

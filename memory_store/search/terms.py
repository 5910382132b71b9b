"""Text as search terms: stems, whole identifiers, and in unspaced scripts characters and their pairs."""

import re
import threading
import unicodedata
from collections.abc import Iterable
from operator import add
from zlib import crc32

import Stemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS

# Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul, whose words carry their particles.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af"
)
_RUN = re.compile(f"[{_UNSPACED}]+")
# Indic vowel signs are not letters to `re`.
_LETTERS = r"(?:[^\W_]|[\u0900-\u0963\u0970-\u0dff])++"
_WORD = re.compile(rf"{_LETTERS}(?:[-_.@]{_LETTERS})*+")
_JOINT = re.compile("[-_.@]")
_IDENTIFIER = re.compile(r"(?!(?:19|20)\d\d$|\d\d(?:st|nd|rd|th)$).*[\d_@]")  # not a year or an ordinal
_ACCENT = re.compile("[\u0300-\u036f]")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_STOP = frozenset([*STOPWORDS_EN_PLUS, "could", "might", "would", "likely", "many", "much", "kind", "type"])
# Questions use the plain verb ("What did she buy?") and answers its past, which no stemmer connects.
_PLAIN = dict(
    re.findall(
        r"(\w+):(\w+)",
        "ate:eat began:begin bought:buy broke:break brought:bring built:build came:come caught:catch "
        "children:child chose:choose drew:draw drove:drive felt:feel flew:fly forgot:forget found:find "
        "gave:give given:give gone:go got:get grew:grow heard:hear held:hold kept:keep knew:know left:leave "
        "lost:lose made:make met:meet paid:pay ran:run said:say sang:sing saw:see seen:see sent:send "
        "sold:sell spent:spend spoke:speak taken:take taught:teach thought:think told:tell took:take "
        "went:go wore:wear written:write wrote:write",
    )
)
_PREFIX = 5
"""A word's start is a term too. It stands in for stemming in other languages, and forgives some typos."""
_local = threading.local()


def terms_of(text: str) -> list[str]:
    text = _normal(text)
    terms: list[str] = []
    if not text.isascii():
        for run in _RUN.findall(text):
            terms += run
            terms += map(add, run, run[1:])
        text = _RUN.sub(" ", text)
    words = []
    for word in _WORD.findall(text):
        if word.isalnum() or len(parts := _JOINT.split(word)) == 1:
            words.append(word)
        else:
            terms.append(word)
            words += parts
    if not hasattr(_local, "stemmer"):  # a stemmer must stay in one thread, and its cache would keep words
        _local.stemmer = Stemmer.Stemmer("english", 0)
    stems: list[str] = _local.stemmer.stemWords(
        [_PLAIN.get(word, word) for word in words if word not in _STOP]
    )
    return terms + stems + prefixes(stems)


def prefixes(stems: Iterable[str]) -> list[str]:
    return [f"{stem[:_PREFIX]}*" for stem in stems if len(stem) >= _PREFIX and stem.isalpha()]


def is_identifier(term: str) -> bool:
    return len(term) >= 4 and bool(_IDENTIFIER.match(term))


def hashes(terms: Iterable[str]) -> list[int]:
    """Terms are stored as 32-bit numbers, so that an index needs no vocabulary."""
    return list(map(crc32, map(str.encode, terms)))


def _normal(text: str) -> str:
    if "\\" in text:  # tool results are mostly JSON, which often escapes all but ASCII
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return text.casefold()

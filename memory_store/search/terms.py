"""Text as search terms: English stems, whole identifiers, and characters and their pairs for unspaced scripts."""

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
_ACCENT = re.compile("[\u0300-\u036f]")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_STOP = frozenset(STOPWORDS_EN_PLUS)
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
    terms += _local.stemmer.stemWords([word for word in words if word not in _STOP])
    return terms


def hashes(terms: Iterable[str]) -> list[int]:
    """Terms are stored as 32-bit numbers, so that an index needs no vocabulary."""
    return list(map(crc32, map(str.encode, terms)))


def _normal(text: str) -> str:
    if "\\" in text:  # tool results are mostly JSON, which often escapes all but ASCII
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return text.casefold()

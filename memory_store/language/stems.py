"""Stemming, and which of Snowball's languages a passage may be in."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

import Stemmer
import stopwordsiso

_BY_SCRIPT = {
    re.compile("[\u0370-\u03ff]"): ("greek",),
    re.compile("[\u0400-\u04ff]"): ("russian", "serbian"),
    re.compile("[\u0530-\u058f]"): ("armenian",),
    re.compile("[\u05d0-\u05f2]"): ("yiddish",),
    re.compile("[\u0620-\u06d3]"): ("arabic", "persian"),
    re.compile("[\u0900-\u097f]"): ("hindi", "nepali"),
    re.compile("[\u0b80-\u0bff]"): ("tamil",),
}
_LATIN = {
    "ca": "catalan", "cs": "czech", "da": "danish", "de": "german", "eo": "esperanto", "es": "spanish",
    "et": "estonian", "eu": "basque", "fi": "finnish", "fr": "french", "ga": "irish", "hr": "serbian",
    "hu": "hungarian", "id": "indonesian", "it": "italian", "lt": "lithuanian", "nl": "dutch",
    "no": "norwegian", "pl": "polish", "pt": "portuguese", "ro": "romanian", "st": "sesotho",
    "sv": "swedish", "tr": "turkish",
}  # fmt: skip
LANGUAGES = frozenset(Stemmer.algorithms()) & {*_LATIN.values(), *(n for v in _BY_SCRIPT.values() for n in v)}
"""Those besides English that the installed PyStemmer has."""

_ACCENTED = re.compile("[\u00df-\u00f6\u00f8-\u024f]")
_WORDS_A_STOP_WORD = 7
"""Prose has a stop word of its language at least this often. Code and JSON, which borrow a few, don't."""
_local = threading.local()


def stem(words: Sequence[str], language: str = "english") -> list[str]:
    stemmers = vars(_local)  # a stemmer must stay in one thread
    if language not in stemmers:
        stemmers[language] = Stemmer.Stemmer(language, 0)  # no cache, which would keep erased words
    stems: list[str] = stemmers[language].stemWords(words)
    return stems


def languages_of(words: Sequence[str]) -> set[str]:
    """The likeliest besides English, by script, stop words and letters. A short text may fit several."""
    by_word, by_letter, english = _clues()
    found: set[str] = set()
    votes = Counter(language for word in words for language in by_word.get(word, ()))
    letters: set[str] = set()
    if not (text := "".join(words)).isascii():
        found.update(name for script, names in _BY_SCRIPT.items() if script.search(text) for name in names)
        letters = set(_ACCENTED.findall(text))
        votes.update(language for letter in letters for language in by_letter.get(letter, ()))
    most = max(votes.values(), default=0)
    if most * _WORDS_A_STOP_WORD >= len(words) and most > sum(map(english.__contains__, words)):
        found.update(language for language, count in votes.items() if count * 3 >= most * 2)
    return found & LANGUAGES


def language_term(language: str) -> str:
    """The term that marks a passage as stemmed in this language."""
    return f"language:{language}"


@cache
def _clues() -> tuple[dict[str, set[str]], dict[str, set[str]], set[str]]:
    """The languages that have each stop word, those that have each letter, and English stop words."""
    by_word, by_letter = defaultdict(set), defaultdict(set)
    for code, language in _LATIN.items():
        for word in stopwordsiso.stopwords(code):
            if len(word) > 1:
                by_word[word].add(language)
            for letter in _ACCENTED.findall(word):
                by_letter[letter].add(language)
    # That list of English words also has every country's two-letter code, which are words elsewhere.
    english = {word for word in stopwordsiso.stopwords("en") if len(word) > 2}
    return (
        by_word,
        by_letter,
        english | {"i", "a", "is", "it", "my", "of", "to", "we", "at", "on", "in", "me"},
    )

"""The words by which two sentences can be seen to speak of one thing."""

import re
from functools import cache

from memory_store.text import comparable

_WORD = re.compile(r"[\w\u0900-\u0dff]+")
_LONGEST_STOP_WORD = 4
"""The published lists have longer words too, but many of those mean something, like "trabajo"."""


def content_words(text: str) -> set[str]:
    """Stems, identifiers, and pairs of characters in unspaced scripts, less stop words."""
    # Imported here, so that a client which never compares notes loads no stemmer.
    from memory_store.language.stems import languages_of
    from memory_store.language.terms import terms_of

    text = comparable(text)
    if not text.isascii() or languages_of(_WORD.findall(text)):
        text = _WORD.sub(lambda word: "" if word[0] in _stop_words() else word[0], text)
    terms = {term for term in terms_of(text, ()) if len(term) > 1 and not term.endswith("~")}
    return terms if text.isascii() else {term for term in terms if not _is_empty_pair(term)}


def _is_empty_pair(term: str) -> bool:
    return len(term) == 2 and term > "\u3000" and (term in _stop_words() or set(term) <= _stop_words())


@cache
def _stop_words() -> frozenset[str]:
    """Those of all languages but English, whose own `terms_of` leaves out."""
    import stopwordsiso

    words = stopwordsiso.stopwords(stopwordsiso.langs() - {"en"})
    return frozenset(word for word in words if len(word) <= _LONGEST_STOP_WORD)

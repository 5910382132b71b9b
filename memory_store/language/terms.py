"""Text as search terms: stems, whole identifiers, and in unspaced scripts characters and their pairs.

Terms are stored in the search index. After a change here, raise `ANALYSIS`, and workers renew the segments.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from operator import add
from zlib import crc32

from memory_store.language.spellings import folded, respelled, unmarked
from memory_store.language.stems import language_term, languages_of, stem

# Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul, whose words carry their particles.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af"
)
_RUN = re.compile(f"[{_UNSPACED}]+")
# Indic vowel signs are not letters to `re`.
_LETTERS = r"(?:[^\W_]|[\u0900-\u0963\u0970-\u0dff])++"
_WORD = re.compile(rf"{_LETTERS}(?:[-_.@]{_LETTERS})*+")
_ALPHABETIC = re.compile(r"(?:[^\W\d_]|[\u0900-\u0963\u0970-\u0dff])++")
_JOINT = re.compile("[-_.@]")
_IDENTIFIER = re.compile(r"(?!(?:19|20)\d\d$|\d\d(?:st|nd|rd|th)$).*[\d_@]")  # not a year or an ordinal
_ACCENT = re.compile("[\u0300-\u036f]")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
# NLTK's list, and five more. Stored segments depend on it, so it must not change with a library's release.
_STOP_WORDS = """
    a about above after again against ain all am an and any are aren as at be because been before being
    below between both but by can could couldn d did didn do does doesn doing don down during each few for
    from further had hadn has hasn have haven having he her here hers herself him himself his how i if in
    into is isn it its itself just ll m ma many me might mightn more most much mustn my myself needn no nor
    not now o of off on once only or other our ours ourselves out over own re s same shan she should shouldn
    so some such t than that the their theirs them themselves then there these they this those through to
    too under until up ve very was wasn we were weren what when where which while who whom why will with won
    would wouldn y you your yours yourself yourselves
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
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
_ENDS_IN_A_SYMBOL = re.compile(r"(?<![\w#+-])(?:[a-z]{1,12}+(?:#|\+\+?)|[a-z]{1,2}+-)(?![\w#+-])", re.ASCII)
"""As C#, C++ and the blood type O- do."""
_CAPITALIZED = re.compile(r"(?<![\w'’])[A-Z][A-Za-z]{1,9}+(?!\w|['’]t)", re.ASCII)
_AMID_A_SENTENCE = re.compile(rf"(?:(?<=[\w,] )|(?<=[{_UNSPACED}])){_CAPITALIZED.pattern}", re.ASCII)


def terms_of(text: str, languages: Collection[str] | None = None) -> list[str]:
    """The terms of a passage, or with the `languages` of the passages that are searched, of a query."""
    if "\\" in text:  # tool results are mostly JSON, which often escapes all but ASCII
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    terms = _as_written(text)
    others: list[str] = []
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    if (plain := folded(text)) != text:
        others += _as_written(plain)
    if spellings := " ".join(respelled(plain)):
        others += _as_written(spellings)
    if languages is None or languages:
        others += _inflected(text, languages)
    if others:
        known = set(terms)
        terms += [term for term in others if term not in known]
    return terms


def _as_written(text: str) -> list[str]:
    text = _without_accents(text).casefold()
    terms: list[str] = _ENDS_IN_A_SYMBOL.findall(text) if "#" in text or "+" in text or "-" in text else []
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
    return terms + stems_of([word for word in words if word not in STOP_WORDS])


def stems_of(words: Iterable[str]) -> list[str]:
    """The term of each word, read as English."""
    return stem([_PLAIN.get(word, word) for word in words])


def words_in(text: str) -> list[str]:
    """The words of scripts that have spaces, in order, without case, accents or vowel marks."""
    if not text.isascii():
        text = _RUN.sub(" ", _without_accents(folded(text)))
    return _ALPHABETIC.findall(text.casefold())


def is_unspaced(term: str) -> bool:
    return bool(_RUN.fullmatch(term))


def possible_names(text: str) -> list[str]:
    """Terms for the stop words that have a capital, since "Will" and "IT" may be names."""
    return _stop_words_as_names(_CAPITALIZED.findall(text))


def likely_names(text: str) -> list[str]:
    """The same, but not where the capital only opens a sentence."""
    return _stop_words_as_names(_AMID_A_SENTENCE.findall(text))


def _stop_words_as_names(words: Iterable[str]) -> list[str]:
    return [word.upper() for word in words if word.lower() in STOP_WORDS]


def _inflected(text: str, languages: Collection[str] | None) -> list[str]:
    """Stems in languages besides English. A passage also gets a term for each of its languages."""
    if not text.isascii():
        text = _RUN.sub(" ", unmarked(text)).replace("İ", "i")
    words = _ALPHABETIC.findall(text.lower())
    terms = []
    if languages is None:
        languages = languages_of(words)
        terms = [language_term(language) for language in sorted(languages)]
    words = [word for word in words if len(word) > 1 and word not in STOP_WORDS]
    stems = zip(*(stem(words, language) for language in sorted(languages)), strict=True)
    for word, forms in zip(words, stems, strict=False):
        # The word itself may be the stem of its other forms.
        terms += (f"{folded(_without_accents(form))}~" for form in dict.fromkeys((*forms, word)))
    return terms


def name_term(name: str) -> int:
    """What stands for a speaker: the first word of their name, or in Chinese its first pair. Else 0."""
    terms = _as_written(name)
    pairs = (term for term in terms if len(term) == 2 and _RUN.fullmatch(term))
    return crc32(next(pairs, terms[0]).encode()) if terms else 0


def is_identifier(term: str) -> bool:
    return len(term) >= 4 and bool(_IDENTIFIER.match(term))


def hashes(terms: Iterable[str]) -> list[int]:
    """Terms are stored as 32-bit numbers, so that an index needs no vocabulary."""
    return list(map(crc32, map(str.encode, terms)))


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))

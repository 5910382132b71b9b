"""The words that tell one fact from another. Hashes of them are stored, so the rules must not change."""

import re
import unicodedata

from memory_store.text import HAN

_WORD = re.compile(rf"(?=([{HAN}]{{2}}))|([^\W_{HAN}]{{3,}})")
_COMMON = re.compile(
    r"the|and|but|for|not|are|was|were|has|have|had|with|that|this|from|they|them|their|she|her|his|him|you|your"
    r"|its|who|what|when|which|about|also|now|very|will|would|can|should|does|did|been|being|into|since|all|any"
    r"|please|assistant|users?|owners?|customers?|named?|called|types?|daily|every\w*|current\w*|number|redacted"
    r"|(?:lik|lov|liv|tak|us|mov)(?:e|es|ed|ing)|(?:want|ask|need|prefer|suffer|work|mention)(?:s|ed|ing)?"
    r"|said|says|told|diagnosed"
)
_COMMON_HAN = re.compile("用[户戶]|助手|喜[欢歡]|希望|每天|[我你您他她的了是在有和与與也都很对對患住]")
_SHORT_TERM = re.compile(r"(?<![A-Za-z0-9])(?:\d\d?|[A-Z]{2})(?![A-Za-z0-9])")


def is_common_character(term: str) -> bool:
    return len(term) == 1 and bool(_COMMON_HAN.match(term))


def words_in(text: str) -> set[str]:
    """The telling words, whole, and pairs of Chinese characters."""
    plain = _COMMON_HAN.sub(" ", unicodedata.normalize("NFKC", text).casefold())
    words = (pair or word for pair, word in set(_WORD.findall(plain)))
    return {word for word in words if not _COMMON.fullmatch(word)}


def key_terms(text: str) -> set[str]:
    """Words, and pairs of Chinese characters. Five letters stand in for a stem."""
    return {word.removesuffix("s")[:5] if word.isalpha() else word for word in words_in(text)}


def short_terms(text: str) -> set[str]:
    """Numbers and abbreviations such as "42" and "MS", which are too short to be key terms."""
    return set(_SHORT_TERM.findall(text))

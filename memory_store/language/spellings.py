"""Other ways to write what a text says: another script, no marks, other separators."""

import re
from collections.abc import Iterator

from anyascii import anyascii

from memory_store.text import simplified

# Latin letters that have no decomposition, such as ł and ı, and the digits of other scripts.
_TO_ASCII = re.compile(r"[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f]|(?![0-9])\d|[\u066b\u066c\u2010-\u2013]")
_VOWEL_MARKS = re.compile("[\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670\u00ad]")  # Hebrew, Arabic
_HUMP = re.compile("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CAMEL_CASE = re.compile(r"(?<![A-Za-z])(?=[A-Za-z]*?(?:[a-z][A-Z]|[A-Z]{2}[a-z]{2}))[A-Za-z]{4,80}+")
_COMPOUND = re.compile(r"(?<![\w.-])[A-Za-z\d]{1,30}+(?:[-_./:][A-Za-z\d]{1,30}+){1,8}+", re.ASCII)
_CODE_PART = r"(?:(?=[A-Za-z]{0,12}\d)[A-Za-z\d]{1,30}+|[A-Z]{2,4}+(?![a-z]))"
_SPACED_CODE = re.compile(rf"\b{_CODE_PART}(?:[ -]{_CODE_PART}){{1,8}}+", re.ASCII)
_LETTERS_AND_DIGITS = re.compile(r"\b([A-Za-z]{2,12}+)(\d{3,20}+)\b", re.ASCII)
_NUMBER = re.compile(r"\d++(?:(?:[ ,.'’/-]|\)[ -]?| ?\()\d++){0,8}+")
_DECIMALS = re.compile(r"^([\d ,'’]+)\.\d\d?$|^([\d .'’]+),\d\d?$")
_SEPARATOR = re.compile(r"[\W_]+")
_DIGIT = re.compile(r"\d")
_LOCAL_DIGITS = 7
"""The end of a phone number, which is the same with any country or area prefix."""


def unmarked(text: str) -> str:
    """Without the optional vowel marks of Arabic and Hebrew."""
    return _VOWEL_MARKS.sub("", text)


def folded(text: str) -> str:
    """With ASCII for Latin letters and for digits, and with Simplified Chinese."""
    if text.isascii():
        return text
    return simplified(_TO_ASCII.sub(lambda found: anyascii(found[0]), unmarked(text)))


def respelled(text: str) -> Iterator[str]:
    """The words and numbers of a folded text that can be joined or split in another way, in that way."""
    if not text.islower():
        for word in _CAMEL_CASE.findall(text):
            yield _HUMP.sub(" ", word)
    for word in _COMPOUND.findall(text):
        if not (joined := _SEPARATOR.sub("", word)).isdigit():
            yield joined
    if not _DIGIT.search(text):
        return
    for code in _SPACED_CODE.findall(text):
        if not (joined := _SEPARATOR.sub("", code)).isdigit() and not joined.isalpha():
            yield joined
    for letters, digits in _LETTERS_AND_DIGITS.findall(text):
        yield from (letters, digits)
    for number in _NUMBER.findall(text):
        digits = number if number.isdigit() else _SEPARATOR.sub("", _DECIMALS.sub(r"\1\2", number))
        if len(digits) >= 4:
            yield digits
        if len(digits) > _LOCAL_DIGITS + 1:
            yield digits[-_LOCAL_DIGITS:]

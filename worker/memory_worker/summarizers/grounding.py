"""Checking a note's identifiers and amounts against what the model was shown."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cached_property

from memory_store.text import is_chinese

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WORKED_OUT = re.compile(
    r"(?<![\w$€£¥#-])(?:(?:19|20)\d\d[-/.]\d\d?(?:[-/.]\d\d?(?:T[\d:.]+Z?)?)?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
    rf"|\d\d?-?{_MONTH}-?\d{{0,4}}|\d\d?(?::\d\d){{1,2}}(?:[ap]m)?|Q[1-4]"
    r"|(?:19|20)\d\ds?(?![.,]\d| ?(?:[元块塊]|dollars|euros|USD|EUR)))(?![\w-])",
    re.IGNORECASE | re.ASCII,
)
"""Dates, years and times, which a model rightly works out from "yesterday"."""
_TOKEN = re.compile(r"[A-Za-z0-9]+(?:(?:[-_.@/]|,(?=\d))[A-Za-z0-9]+)*")
_PHONE = re.compile(r"\+?\(?\d{1,4}(?:\)?[ -]\(?\d{2,8}){1,5}")
_MEASURE = re.compile(r"(?:USD|EUR|RMB|CNY|GBP|x)?([\d.,]+)(?:[a-z]{0,6}|[KMGT]B?|[AP]M|USD|EUR|RMB)")
_DIGITS = r"\d{1,3}(?: \d{3})+(?!\d)|\d{1,30}(?:[.,]\d{1,30}){0,6}"
_NUMBER = re.compile(
    rf"({_DIGITS})(?: ?((?:k|m|w|bn|grand|thousand|million|billion)(?![a-z])|[千万萬亿億]))?"
)
_MONEY_BEFORE = re.compile(r"(?:[$€£¥]|usd|eur|rmb) ?$")
_MONEY_AFTER = re.compile(r" ?(?:[%€元块塊]|[美欧]元|dollar|euro|usd|eur|yuan|rmb)")
_SMALL = 100
"""A smaller whole number that isn't money may be a count or an age, which a model rightly works out."""

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMERALS = {
    **{word: n for n, word in enumerate(f"{_ONES} sixteen seventeen eighteen nineteen".split())},
    **{word: 10 * n for n, word in enumerate(_TENS.split(), 2)},
    **{char: int(unicodedata.numeric(char)) for char in "零〇一二三四五六七八九壹贰叁肆伍陆柒捌玖"},
    "两": 2,
    "兩": 2,
    "幺": 1,
}
_SCALES = {
    word: 10**power
    for power, words in {
        1: "十 拾",
        2: "hundred 百 佰",
        3: "k grand thousand 千 仟",
        4: "w 万 萬",
        6: "m million",
        8: "亿 億",
        9: "bn billion",
    }.items()
    for word in words.split()
}
_IN_LETTERS = "|".join(word for word in (*_NUMERALS, *_SCALES) if word.isascii())
_IN_HAN = "".join(word for word in (*_NUMERALS, *_SCALES) if not word.isascii())
_NUMERAL = rf"\d{{1,12}}(?:\.\d{{1,6}})?|(?<![a-z])(?:{_IN_LETTERS})(?![a-z])|[{_IN_HAN}]"
_SPELLED = re.compile(rf"(?:(?:{_NUMERAL})(?: and |[ -](?=[a-z]))?){{1,20}}")
_ENGLISH = re.compile(r"\b(?:the|and|is|my|you|it|of|to|for|i)\b")


class Shown:
    """The text of a request. Most notes have no identifier or amount, so it is analysed only as needed."""

    def __init__(self, text: str) -> None:
        self._text = unicodedata.normalize("NFKC", text).casefold()

    @cached_property
    def _words(self) -> set[str]:
        return set(re.findall("[a-z0-9]+", self._text))

    @cached_property
    def _numerals(self) -> list[list[str]]:
        """The parts of each number that is spelled out."""
        return [re.findall(_NUMERAL, run) for run in _SPELLED.findall(self._text)]

    @cached_property
    def _dictated(self) -> list[str]:
        return ["".join(str(_NUMERALS.get(part, "")) for part in parts) for parts in self._numerals]

    @cached_property
    def _numbers(self) -> set[Decimal]:
        return {
            *(value for found in _NUMBER.finditer(self._text) for value in _readings(found)),
            *(value for parts in self._numerals for value in _spelled(parts)),
            *map(Decimal, filter(None, [*re.findall(r"\d{1,30}", self._text), *self._dictated])),
        }

    @cached_property
    def _squashed(self) -> str:
        return _squash(self._text)

    def _has_squashed(self, plain: str) -> bool:
        return plain in self._squashed or (plain.isdigit() and any(plain in each for each in self._dictated))

    @cached_property
    def _reads_numerals(self) -> bool:
        return is_chinese(self._text) or bool(_ENGLISH.search(self._text))

    def supports(self, note: str) -> bool:
        """Whether each identifier and amount of the note was shown, in whatever format."""
        note = _PHONE.sub(self._unless_known, unicodedata.normalize("NFKC", note))
        note = _TOKEN.sub(self._unless_known, _WORKED_OUT.sub(" ", note))
        if not all(self._has_token(token) for token in _TOKEN.findall(note)):
            return False
        return all(self._has_number(found) for found in _NUMBER.finditer(note.casefold()))

    def _unless_known(self, found: re.Match[str]) -> str:
        """Takes out an identifier that was shown, so that its digits aren't read as amounts."""
        plain = _squash(found[0])
        known = len(plain) >= (7 if plain.isdigit() else 5) and self._has_squashed(plain)
        return " " if known and (plain.isdigit() or not _MEASURE.fullmatch(found[0])) else found[0]

    def _has_token(self, token: str) -> bool:
        if re.search(r"[_@]|[a-z]\.(?:com|org|net|io|cn)\b", token):
            return self._has_squashed(_squash(token))
        numbered = any(map(str.isdigit, token))
        for part in re.split("[-/]", token):
            is_code = any(map(str.isdigit, part)) or (part.isupper() and (numbered or len(part) >= 6))
            if is_code and not _MEASURE.fullmatch(part) and not self._has_word(part):
                return False
        return True

    def _has_word(self, part: str) -> bool:
        """Also one that was written apart, as "A 123" for "A123"."""
        words = set(re.findall("[a-z0-9]+", part.casefold()))
        return words <= self._words or (len(part) > 3 and self._has_squashed(_squash(part)))

    def _has_number(self, found: re.Match[str]) -> bool:
        text, readings = found.string, set(_readings(found))
        if not readings or readings & self._numbers:
            return True
        value = max(readings)
        if _MONEY_BEFORE.search(text[: found.start()]) or _MONEY_AFTER.match(text, found.end()):
            if re.search(r"[.,]\d\d$", found[1]) and {each * 100 for each in readings} & self._numbers:
                return True  # a tool gave it in cents
        elif value < _SMALL and found[1].isdigit():
            return True
        # In another language, a round amount may have been spelled out.
        return not self._reads_numerals and len(value.normalize().as_tuple().digits) <= 2


def _squash(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _readings(found: re.Match[str]) -> Iterator[Decimal]:
    """What a number may stand for: "1.250" has two readings, and "5m" may be metres."""
    digits = found[1].replace(" ", "")
    for grouping, point in (",.", ".,"):
        if not re.search(rf"[{grouping}](?!\d\d,|\d{{3}}(?!\d))", digits):
            with suppress(ArithmeticError):
                value = Decimal(digits.replace(grouping, "").replace(point, "."))
                yield value * _SCALES.get(found[2], 1)
                if found[2] in ("m", "w"):
                    yield value


def _spelled(parts: list[str]) -> Iterator[Decimal]:
    """The value of numerals such as "two hundred five" or 三千五, which is 3,005 or more often 3,500."""
    terms: list[Decimal] = []
    pending, scale = Decimal(0), 1
    for part in parts:
        if part not in _SCALES:
            pending += Decimal(_NUMERALS.get(part, part))
            continue
        scale = _SCALES[part]
        while terms and terms[-1] < scale:
            pending += terms.pop()
        terms.append((pending or Decimal(1)) * scale)
        pending = Decimal(0)
    yield sum(terms, pending)
    if len(parts) > 2 and parts[-2] in _SCALES:
        yield sum(terms, pending * scale / 10)

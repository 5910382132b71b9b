"""The dates that a text names, in English and Chinese: written ones, and relative ones like "last week"."""

import re
from calendar import monthrange
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_HAN_DIGITS = dict(zip("零一二三四五六七八九两", (*range(10), 2), strict=True))
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905

_MONTH = (
    r"(?P<month>Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?(?!\d)"
_YEAR = r"(?P<year>\d{4})"
_HAN_NUMBER = "[零一二两三四五六七八九十]"
_HAN_DAY = rf"(?P<day>\d\d?|{_HAN_NUMBER}{{1,3}}) ?[日号일]"
_TIME = r"[T ]\d\d:\d\d(?::\d\d)?(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)?"
_WRITTEN = (
    rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?:{_TIME})?(?![\w-])",
    rf"(?P<month>\d\d?)(?P<mark>[/.])(?P<day>\d\d?)[/.]{_YEAR}(?!\w)",
    rf"{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?",
    rf"{_MONTH}\.? {_DAY}(?:,? {_YEAR})?",
    rf"{_MONTH},? {_YEAR}",
    rf"(?:{_YEAR} ?[年년] ?)?(?P<month>\d\d?|{_HAN_NUMBER}{{1,2}}) ?[月월](?: ?{_HAN_DAY})?",
    rf"{_YEAR}年",
)
_IN_A_PHRASE = (
    rf"{_YEAR}[-/](?P<month>[01]\d)(?![\w-])",
    rf"(?:in|of|during|last|early|late|mid)[ -]{_MONTH}",
)

DATE = re.sub(r"\?P<\w+>", "?:", "|".join(_WRITTEN))
"""A pattern for a written date, with no groups. Compile it with `re.ASCII`."""
WEEKDAY = r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|(?:周|星期)[一二三四五六日天]"
"""A pattern for the name of a day."""

_COUNT = rf"(?P<count>\d{{1,3}}|an?|{'|'.join(_NUMBERS)}|(?:a )?(?:couple(?: of)?|few)|several)"
_UNIT = r"(?P<unit>day|week|month|year)s?"
_HAN_COUNT = rf"(?P<count>\d{{1,3}}|{_HAN_NUMBER}{{1,3}}|几) ?个?"
_HAN_WEEK = "(?:周|星期|礼拜)"
_HAN_UNIT = f"(?P<unit>天|{_HAN_WEEK}|月|年)"
_UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}
_HAN_WEEKDAY = "(?P<weekday>一(?![起直共些定])|[二三四五六日天])"
_LAST = "(?<![马晚早网路加])上"
"""As "last", and not as the end of another word."""
_NOT_NEXT = "(?<!(?<!一)下)(?<![下每]个)(?<!每)"
_NAMED_DAY = r"(?P<weekday>mon|tues|wednes|thurs|fri|satur|sun)day"

_A_TIME = (
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|(?:week|weekend|month|year)s?|last night)\b"
    rf"|{WEEKDAY.lower()}|[昨今明前后去][天晚年日]|[上下这]个?(?:周|月|星期)|\d[年月日]"
)
_MAY_NAME_A_DATE = (
    rf"\d|day|week|month|year|night|this |\b(?:{'|'.join(_MONTHS)})|[天日晚早周月年午]|월|星期|礼拜"
)


class Period(NamedTuple):
    """Both days are part of it."""

    first: date
    last: date


_ANY_DAY = date(2000, 1, 5)
_Parts = dict[str, str]
_Rule = Callable[[_Parts, date], Period]


class Mention(NamedTuple):
    """A date in a text."""

    start: int
    end: int
    is_relative: bool
    parts: _Parts
    rule: _Rule

    @property
    def is_ongoing(self) -> bool:
        """Whether it is a relative period that includes the present day, whichever that is."""
        period = self.period(_ANY_DAY) if self.is_relative else None
        return period is not None and period.last >= _ANY_DAY

    def period(self, today: date) -> Period | None:
        """What it means on that day, which also gives a missing year. None if there is no such date."""
        try:
            return self.rule(self.parts, today)
        except (ValueError, OverflowError):
            return None


def _number(text: str) -> int:
    if text.isdecimal():
        return int(text)
    if text[0] in _HAN_DIGITS or text[0] == "十":
        tens, ten, ones = text.rpartition("十")
        return (_HAN_DIGITS.get(tens, 1) * 10 if ten else 0) + _HAN_DIGITS.get(ones, 0)
    return _NUMBERS.index(text) + 1 if text in _NUMBERS else 1


def _counts(text: str) -> tuple[int, int]:
    """The least and the most that a count may mean."""
    if "couple" in text:
        return 2, 3
    return (2, 6) if text.endswith(("few", "several", "几")) else (_number(text),) * 2


def _calendar(unit: str, today: date, back: int) -> Period:
    """The day, week, month or year that is so many before today's. Weeks start on Monday."""
    unit = _UNITS.get(unit, unit)
    if unit == "day":
        return Period(today - timedelta(back), today - timedelta(back))
    if unit == "week":
        monday = today - timedelta(today.weekday() + 7 * back)
        return Period(monday, monday + timedelta(6))
    if unit == "year":
        return Period(date(today.year - back, 1, 1), date(today.year - back, 12, 31))
    year, month = divmod(today.year * 12 + today.month - 1 - back, 12)
    return Period(date(year, month + 1, 1), date(year, month + 1, monthrange(year, month + 1)[1]))


def _written(parts: _Parts, today: date) -> Period:
    year, name = int(parts.get("year", today.year)), parts.get("month")
    if not name:
        return _calendar("year", date(year, 1, 1), 0)
    month = _MONTHS.index(name[:3]) + 1 if name[:3] in _MONTHS else _number(name)
    if "day" not in parts:
        return _calendar("month", date(year, month, 1), 0)
    day = _number(parts["day"])
    if "mark" in parts and (parts["mark"] == "." or month > 12):  # 8.5.2023 and 25/5/2023, but not 5/8/2023
        day, month = month, day
    return _calendar("day", date(year, month, day), 0)


def _back(count: int, unit: str = "") -> _Rule:
    return lambda parts, today: _calendar(unit or parts["unit"], today, count)


def _ago(parts: _Parts, today: date) -> Period:
    least, most = _counts(parts.get("count", "few"))
    unit = parts.get("unit", "day")
    if _UNITS.get(unit, unit) == "week":
        return Period(today - timedelta(7 * most + 3), today - timedelta(7 * least - 3))
    return Period(_calendar(unit, today, most).first, _calendar(unit, today, least).last)


def _until_today(parts: _Parts, today: date) -> Period:
    days = {"day": 1, "week": 7, "month": 31, "year": 366}[_UNITS.get(parts["unit"], parts["unit"])]
    return Period(today - timedelta(days * _counts(parts.get("count", "1"))[1]), today)


def _weekday(parts: _Parts, today: date) -> Period:
    """In the week that is named, or else the latest before today."""
    name = parts["weekday"]
    index = _WEEKDAYS.index(name[:3]) if name.isascii() else min("一二三四五六日天".index(name), 6)
    if week := parts.get("week"):
        return _calendar("day", today, today.weekday() - index + 7 * week.count("上"))
    return _calendar("day", today, (today.weekday() - index - 1) % 7 + 1)


def _weekend(_: _Parts, today: date) -> Period:
    sunday = _calendar("week", today, 1).last
    return Period(sunday - timedelta(1), sunday)


# The first that matches counts, so a phrase stands ahead of those that are part of it.
_RELATIVE: tuple[tuple[str, _Rule], ...] = (
    (rf"\b{_COUNT} {_UNIT} (?:ago|back)\b", _ago),
    (rf"{_HAN_COUNT}{_HAN_UNIT}[之以]?前", _ago),
    (r"\bthe other day\b|前[几两些]天", _ago),
    (rf"\b(?:last|past) {_COUNT} {_UNIT}\b", _until_today),
    (rf"\b(?:past|(?:in|over|during) the last) {_UNIT}\b", _until_today),
    (rf"(?:最近|过去|近|这)的?{_HAN_COUNT}{_HAN_UNIT}", _until_today),
    ("大前天", _back(3, "day")),
    (r"\bday before yesterday\b|(?<![以之从目提])前[天晚]", _back(2, "day")),
    (r"\byesterday\b|\blast night\b|昨[天日晚]", _back(1, "day")),
    (rf"\b(?:last|past|over the) weekend\b|{_LAST}个?周末", _weekend),
    (rf"\b(?:last|on) {_NAMED_DAY}\b", _weekday),
    (rf"(?:(?P<week>{_LAST}上?|这|本)个?|{_NOT_NEXT}){_HAN_WEEK}{_HAN_WEEKDAY}", _weekday),
    (rf"\b{_UNIT} before last\b", _back(2)),
    (rf"上上个?(?P<unit>{_HAN_WEEK}|月)", _back(2)),
    (r"\b(?:last|previous) (?P<unit>week|month|year)\b", _back(1)),
    (rf"{_LAST}一?个?(?P<unit>{_HAN_WEEK}|月)", _back(1)),
    ("(?<![以之从目提])前年", _back(2, "year")),
    ("去年", _back(1, "year")),
    (r"\bthis (?P<unit>week|month|year)\b", _back(0)),
    (rf"(?:这个?|本|今(?=年))(?P<unit>{_HAN_WEEK}|月|年)", _back(0)),
    (r"\btoday\b|\bthis (?:morning|afternoon|evening)\b|今[天日早]", _back(0, "day")),
)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """At first use, so that importing this module is quick."""
    return re.compile(pattern, re.ASCII | re.IGNORECASE)


_RULES = (
    *((rf"(?:(?<!\w)|(?!\w)){pattern}", _written) for pattern in (*_WRITTEN, *_IN_A_PHRASE)),
    *_RELATIVE,
)


def find_date(text: str) -> Mention | None:
    """The most exact date that the text names. Its Chinese must be Simplified."""
    for pattern, rule in _RULES if _compiled(_MAY_NAME_A_DATE).search(text) else ():
        if found := _compiled(pattern).search(text):
            parts = {name: part.lower() for name, part in found.groupdict().items() if part}
            return Mention(*found.span(), rule is not _written, parts, rule)
    return None


def tells_time(text: str) -> bool:
    """Whether it has a word that places something in time."""
    return bool(_tells_time().search(text.lower()))


@cache
def _tells_time() -> re.Pattern[str]:
    return re.compile(_A_TIME)

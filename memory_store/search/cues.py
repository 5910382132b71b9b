"""What a text says apart from its terms: that it asks, that it is about a time, and which dates it names."""

import re
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
_DAY, _YEAR = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b", r"(?P<year>(?:19|20)\d\d)"
_DATES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"\b{_YEAR}[-/](?P<month>[01]?\d)(?:[-/]{_DAY})?\b",
        rf"(?:{_YEAR} ?[年년] ?)?(?<!\d)(?P<month>[01]?\d) ?[月월] ?(?:(?P<day>[0-3]?\d) ?[日号일])?",
        rf"\b{_DAY}(?: of)? (?P<month>{_MONTH})\b(?:,? ?{_YEAR})?",
        rf"\b(?P<month>{_MONTH})\.? {_DAY}(?:,? ?{_YEAR})?",
        rf"\b(?P<month>{_MONTH}),? {_YEAR}",
        rf"\b(?:in|of|during|last|early|late|mid)[ -](?P<month>{_MONTH})\b",
    )
]
_MAY_NAME_A_DATE = re.compile(rf"\d|\b(?:{_MONTH})\b")
_ASKS = re.compile("[?？]")
_ASKS_TIME = re.compile(
    r"\b(?:when|how long|wh(?:at|ich) (?:year|month|date|day))\b|什么时候|哪天|多久|いつ|언제"
)
_TELLS_TIME = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|(?:week|weekend|month|year)s?|last night"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b|[昨今明前后去][天晚年日]|[上下这]个?(?:周|月|星期)|\d[年月日]"
)


class Date(NamedTuple):
    """Year and day are 0 where they aren't given."""

    year: int
    month: int
    day: int


def asks(text: str) -> bool:
    return bool(_ASKS.search(text))


def asks_time(query: str) -> bool:
    return bool(_ASKS_TIME.search(query.lower()))


def tells_time(text: str) -> bool:
    return bool(_TELLS_TIME.search(text.lower()))


def date_in(query: str) -> Date | None:
    """The most exact date that the query names."""
    query = query.lower()
    for pattern in _DATES if _MAY_NAME_A_DATE.search(query) else ():
        if found := pattern.search(query):
            parts, month = found.groupdict(), found["month"]
            number = int(month) if month.isdigit() else [name[:3] for name in _MONTHS].index(month[:3]) + 1
            return Date(int(parts.get("year") or 0), number, int(parts.get("day") or 0))
    return None

"""The ways in which files write a time. One with no offset is in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser
from pydantic import TypeAdapter

FIRST_YEAR = 1980
"""A smaller number is an offset into a recording, or a placeholder, rather than a Unix time."""
_LAST_YEAR = 2200
_ISO_OR_UNIX = TypeAdapter(datetime)
_CHINESE = re.compile(r"(\d{4})年(\d\d?)月(\d\d?)日")
_JAVASCRIPT = re.compile(r"(?:GMT|UTC)([+-][\d:]+)(?: \(.*\))?$")
"""dateutil would take GMT+8 as POSIX does, for eight hours behind."""
_FILLERS = (datetime(1904, 1, 1, tzinfo=UTC), datetime(1908, 3, 3, tzinfo=UTC))


def parse_time(value: object, form: str | None = None) -> datetime | None:
    """None unless there is just one reading. 01/02/2024 has two, so it takes a `form` of strptime's."""
    while isinstance(value, dict) and len(value) == 1:  # as in MongoDB's {"$date": ...}
        (value,) = value.values()
    text = str(value).strip()
    if form:
        with suppress(ValueError, re.error):
            return _plausible(datetime.strptime(text, form))  # noqa: DTZ007
    if len(text) in (16, 19) and text.isdecimal():  # microseconds or nanoseconds
        text = text[:13]
    return _plausible(iso_or_unix(text)) or _plausible(_in_words(text))


def iso_or_unix(value: object) -> datetime | None:
    try:
        at = _ISO_OR_UNIX.validate_python(value)
    except ValueError:
        return None
    return at.replace(tzinfo=at.tzinfo or UTC)


def _in_words(text: str) -> datetime | None:
    """Read in two ways, which differ if the order of day and month is open, or a part is missing."""
    if len(text) > 80 or not re.search(r"\d{4}", text):
        return None
    text = _JAVASCRIPT.sub(r" \1", _CHINESE.sub(r"\1-\2-\3 ", text))
    year_first, dotted = text[:4].isdecimal(), bool(re.match(r"\d\d?\.\d\d?\.", text))
    with suppress(ValueError, ArithmeticError):
        one, other = (
            parser.parse(text, default=filler, dayfirst=day_first, tzinfos=_offset)
            for filler, day_first in zip(_FILLERS, (dotted, not year_first), strict=True)
        )
        return one if one.isoformat() == other.isoformat() else None
    return None


def _offset(name: str | None, seconds: int | None) -> int:
    if name and seconds is None:
        raise ValueError("names such as CST stand for several zones")
    return seconds or 0


def _plausible(at: datetime | None) -> datetime | None:
    return at.replace(tzinfo=at.tzinfo or UTC) if at and FIRST_YEAR <= at.year < _LAST_YEAR else None

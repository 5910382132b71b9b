"""Which passages were said in the period that a query names."""

from datetime import date, datetime, time, timedelta

import numpy as np
from numpy.typing import NDArray

from memory_store.language.dates import Mention
from memory_store.search.corpus import Corpus

_DAYS_BEFORE, _DAYS_AFTER = 1, 7
"""Around a written day: what happened on a day is mostly told afterwards."""


def passages_in(corpus: Corpus, when: Mention, now: datetime) -> NDArray[np.bool_]:
    """A relative date is read in the time zone of `now`, and a written one in each speaker's."""
    if not when.is_relative:
        return np.array([_is_near(date.fromordinal(day), when) for day in corpus.days], bool)[corpus.day]
    if not (period := when.period(now.date())):
        return np.zeros(corpus.size, bool)
    first, last = (datetime.combine(day, time(), now.tzinfo).timestamp() * 1000 for day in period)
    at = corpus.passages["at"]
    inside: NDArray[np.bool_] = (first <= at) & (at < last + timedelta(1) / timedelta(milliseconds=1))
    return inside


def _is_near(day: date, when: Mention) -> bool:
    if not (period := when.period(day)):
        return False
    if period.first == period.last:
        return -_DAYS_BEFORE <= (day - period.first).days <= _DAYS_AFTER
    return period.first <= day <= period.last

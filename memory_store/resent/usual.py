"""The usual turn: the list repeats the session's newest messages one for one, and adds at most a round.

Messages that come back unchanged are compared in C, so the part that is known costs next to nothing.
"""

from itertools import compress
from operator import ne

from memory_store.formats import USER, Message
from memory_store.json_size import is_small
from memory_store.messages.gist import Gist, gist_of
from memory_store.resent.given import Given
from memory_store.resent.plan import SURE, Plan

_MOST_NEW = 8
_QUICK = 100_000


def as_usual(given: Given, stored: list[Message], *, is_all: bool) -> tuple[list[Message], Plan] | None:
    """The end of the list and its plan, or None if it takes a closer look.

    `stored` are the newest messages of the session, and with `is_all` the only ones.
    """
    if len(stored) < SURE or not (new := _after(given, gist_of(stored[-1]))):
        return None
    end = len(given) - len(new)
    count = min(len(stored), end)
    if count < SURE or (is_all and end - len(given.opening()) > count):
        return None
    resent, stored = given.between(end - count, end), stored[-count:]
    for index in compress(range(count), map(ne, resent, stored)):
        if (one := _one(given, end - count + index)) is None:
            return None
        resent[index], gist = one, gist_of(stored[index])
        if not given.gists([one], [gist])[0].is_like(gist):
            return None
    indexes = list(range(count, count + len(new)))
    return resent + new, Plan(indexes, count, is_placed=True, held=frozenset(range(count)))


def _after(given: Given, last: Gist) -> list[Message] | None:
    """What follows the session's last message in the list, unless that has two questions."""
    new: list[Message] = []
    questions = 0
    for index in reversed(range(max(len(given) - _MOST_NEW - 1, 0), len(given))):
        if (one := _one(given, index)) is None:
            break
        (gist,) = given.gists([one], [last])
        if gist == last:
            return new[::-1]
        if (questions := questions + (gist.kind == USER)) > 1:
            break
        new.append(one)
    return None


def _one(given: Given, index: int) -> Message | None:
    """None for one that takes long to check, or that is not stored as one message."""
    found = given.at(index) if is_small(given.raw(index), _QUICK) else []
    return found[0] if len(found) == 1 else None

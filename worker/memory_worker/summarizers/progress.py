"""What a sentence says of a task: that it is done, or that it is still open."""

from memory_store.notes.subjects import terms_in
from memory_store.text import comparable
from memory_worker.compaction.languages import cue

_DONE, _ADVICE, _DEFERRED, _UNSETTLED = map(cue, ("done", "advice", "deferred", "unsettled"))


def reports_done(sentence: str) -> bool:
    """ "It has been sent" does, and "Once it has been sent" doesn't."""
    plain = comparable(sentence)
    found = _DONE.search(plain)
    return bool(found and not _ADVICE.search(plain, 0, found.end())) and not plain.endswith(("?", "？"))


def leaves_open(sentence: str, role: str) -> bool:
    plain = comparable(sentence)
    if role == "user":
        return bool(_UNSETTLED.search(plain))
    found = _DEFERRED.search(plain)
    return bool(found and not _ADVICE.search(plain, 0, found.start())) and not plain.endswith(("?", "？"))


def settles(done: str, waiting: str) -> bool:
    """Whether both speak of one thing. With two different numbers they don't."""
    both = terms_in(done), terms_in(waiting)
    numbers = [{term for term in terms if any(map(str.isdigit, term))} for terms in both]
    shared = len(both[0] & both[1])
    same = not all(numbers) or bool(numbers[0] & numbers[1])
    return same and shared >= 2 and shared * 3 >= min(map(len, both))

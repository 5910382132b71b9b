"""Showing a message once, although a session and its forks each have a copy of it."""

import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from memory_store import ranges
from memory_store.storage.mongo.documents import SessionDoc


class Descent(NamedTuple):
    shared: dict[tuple[str, int], int]
    """By the key and generation of the session and of each ancestor: the last seq that it has from there."""
    erased: list[ranges.Range]

    @classmethod
    def of(cls, doc: SessionDoc) -> "Descent":
        ancestors = {(key, generation): last for key, generation, last in doc.fork.lineage}
        return cls(ancestors | {(doc.key, doc.generation): sys.maxsize}, doc.erasure.erased)


def repeats(sessions: Mapping[str, Descent], first: str) -> Iterator[tuple[str, ranges.Range]]:
    """Seq ranges, by session key, of the messages that an earlier session has too. `first` precedes all."""
    families: dict[tuple[str, int], list[Descent]] = {}
    for key in sorted(sessions, key=lambda key: key != first):
        mine = sessions[key]
        earlier = families.setdefault(next(iter(mine.shared)), [])
        held = []
        for other in earlier:
            common = mine.shared.keys() & other.shared.keys()
            last = max(min(mine.shared[each], other.shared[each]) for each in common)
            held += ranges.subtract((1, last), other.erased)
        yield from ((key, span) for span in ranges.merge(held))
        earlier.append(mine)

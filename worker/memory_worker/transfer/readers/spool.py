"""A list on disk, so that a file can be checked whole without being held in memory."""

import pickle
import tempfile
import weakref
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
_nested: "list[Spool[Any]]" = []
"""Spools inside another spool's items. They are pickled as their index here, and last with the process."""


class View(Sequence[T]):
    """The items at some indexes, each fetched when it is read."""

    def __init__(self, fetch: Callable[[int], T], indexes: Sequence[int]) -> None:
        self._fetch, self._indexes = fetch, indexes

    def __len__(self) -> int:
        return len(self._indexes)

    def __getitem__(self, index: Any) -> Any:
        found = self._indexes[index]
        return View(self._fetch, found) if isinstance(index, slice) else self._fetch(found)


class Spool(View[T]):
    """Each read gives a new copy of an item. The file is private, and goes with the spool."""

    def __init__(self, items: Iterable[T]) -> None:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        offsets = self._offsets = array("q", [0])

        def fetch(index: int) -> Any:
            file.seek(offsets[index])
            return pickle.load(file)

        weakref.finalize(fetch, file.close)
        for item in items:
            offsets.append(offsets[-1] + file.write(pickle.dumps(item)))
        super().__init__(fetch, range(len(offsets) - 1))

    def bytes_at(self, indexes: Iterable[int]) -> int:
        return sum(self._offsets[index + 1] - self._offsets[index] for index in indexes)

    def __reduce__(self) -> tuple[Any, ...]:
        _nested.append(self)
        return _nested_spool, (len(_nested) - 1,)


def _nested_spool(index: int) -> Spool[Any]:
    return _nested[index]

"""The appends that Redis has acknowledged to this client, until `flush` has seen them in MongoDB."""

from collections import OrderedDict, deque
from collections.abc import Collection
from typing import NamedTuple

_MOST = 20_000
"""Most backends never flush, so the receipts of the session that was appended to longest ago are dropped."""


class Receipt(NamedTuple):
    message_id: str
    """The id of the append's first message. An append is stored whole or not at all."""
    stamp: str
    """When Redis took the append, in microseconds by its own clock."""


class Receipts:
    def __init__(self) -> None:
        self._by_session: OrderedDict[str, deque[Receipt]] = OrderedDict()
        self._count = 0

    def add(self, key: str, receipt: Receipt) -> None:
        self._by_session.setdefault(key, deque()).append(receipt)
        self._by_session.move_to_end(key)
        self._count += 1
        if self._count > _MOST:
            oldest, receipts = next(iter(self._by_session.items()))
            receipts.popleft()
            self._count -= 1
            if not receipts:
                del self._by_session[oldest]

    def of(self, key: str) -> set[Receipt]:
        return set(self._by_session.get(key, ()))

    def remove(self, key: str, checked: Collection[Receipt]) -> None:
        held = self._by_session.pop(key, deque())
        if rest := deque(receipt for receipt in held if receipt not in checked):
            self._by_session[key] = rest
        self._count -= len(held) - len(rest)

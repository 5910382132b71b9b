"""What a deletion of many sessions has to leave, because a newer release wrote it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from memory_store.errors import Damaged, Unreadable
from memory_store.storage.stores import Stores

_MOST_NAMED = 50


class Leftovers:
    """Collects such records, so that the deletion can go on with the others and name these at its end."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        """How to name each record to the caller, by its key."""
        self._cause = ""

    async def readable(self, stores: Stores, keys: Sequence[str]) -> list[str]:
        """The keys of the sessions that this release can delete. The others are noted."""
        newer = await stores.live.newer(keys) | await stores.sessions.newer(keys)
        self.names |= {key: f"session {name}" for key, name in newer.items()}
        return [key for key in keys if key not in self.names]

    @contextmanager
    def skipping(self, key: str = "", name: str = "") -> Iterator[None]:
        """End the block quietly at a newer record. With a key, that record is the one to name."""
        try:
            yield
        except Damaged:
            raise
        except Unreadable as error:
            self._cause = str(error)
            if key:
                self.names[key] = name

    def report(self) -> None:
        """Raise `Unreadable` if anything was left."""
        if names := sorted(self.names.values()):
            more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
            raise Unreadable(
                f"everything was erased except what a newer release wrote: {', '.join(names[:_MOST_NAMED])}"
                f"{more}. To erase that too, upgrade memory-store and call again"
            )
        if self._cause:
            raise Unreadable(f"everything else was erased, but {self._cause}")

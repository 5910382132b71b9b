"""How much of a file's conversation a session already holds, and the appends for the rest. No I/O.

Idempotency keys alone can't tell: Redis forgets them, a grown file is cut into other appends, and an
export's messages never had them. So history is compared with the file. Equal text counts only where it
continues a match, or else every "yes" would be skipped. A match starts at the session's beginning, at a
message with the same time, or at one whose id shows that an import of these very messages stored it.
"""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from memory_store import Entry
from memory_store.codec import hash_id
from memory_store.service import first_message_id
from memory_worker.transfer.readers import FileEntry

_APPEND_MESSAGES = 200
_APPEND_CHARACTERS = 256 << 10


class Overlap:
    """Pass each of the session's messages to `see`, in order. `appends` then gives what is left to store."""

    def __init__(
        self,
        session_key: str,
        entries: Sequence[FileEntry],
        as_stored: Callable[[dict[str, Any]], dict[str, Any]] = lambda message: message,
    ) -> None:
        """`as_stored` gives a message as the client would store it, which differs if the client redacts."""
        self._session_key = session_key
        self._entries = entries
        self._as_stored = as_stored
        self._messages = [as_stored(entry.message) for entry in entries]
        self._digests = [hash_id(_text(message)) for message in self._messages]
        self._known = set(self._digests)
        self.held = 0
        """How many of the file's leading messages the session has, or has had."""
        self.in_step = True
        """Whether the session's last message is one of those."""
        self._matched = self._seen = self._seq = 0

    @property
    def skips(self) -> bool:
        """Whether the session lacks some of the first `held` messages, beyond those that it has erased."""
        return self.held - self._matched > self._seq - self._seen

    def see(self, entry: Entry) -> None:
        erased, self._seq = entry.seq - self._seq - 1, entry.seq
        self._seen += 1
        index = self._find(entry, erased)
        self._matched += index is not None
        self.in_step = index is not None
        if index is not None:
            self.held = index + 1

    def _find(self, entry: Entry, erased: int) -> int | None:
        said = hash_id(_text(entry.message))
        if said not in self._known:  # it may have been stored before the client began to redact
            said = hash_id(_text(self._as_stored(entry.message)))
        if self.in_step:
            for index in range(self.held, min(self.held + erased + 1, len(self._entries))):
                if self._digests[index] == said and _has_time_of(self._entries[index], entry):
                    return index
        if self.held == len(self._entries):
            return None
        places = self._by_time.get((entry.at, said)) or self._by_id.get(entry.id, [])
        return places[first] if (first := bisect_left(places, self.held)) < len(places) else None

    def appends(self) -> Iterator[tuple[str, Sequence[FileEntry]]]:
        """The messages after the first `held`, as appends with their idempotency keys."""
        start = self.held
        if not self.in_step and start < len(self._entries):
            # After other messages the first goes alone, so that a later run can work out its id.
            yield self._append(start, start + 1)
            start += 1
        for _, stop in self._spans():
            if start < stop:
                yield self._append(start, stop)
                start = stop

    def _spans(self) -> Iterator[tuple[int, int]]:
        """Each append's index range. Only the file decides it, so concurrent runs send the same keys."""
        start, size, last = 0, 0, None
        for index, entry in enumerate(self._entries):
            size += (own := len(_text(entry.message)))
            is_full = index - start == _APPEND_MESSAGES or size > _APPEND_CHARACTERS
            before, last = last, _details(entry)
            if index > start and (is_full or last != before):
                yield start, index
                start, size = index, own
        if self._entries:
            yield start, len(self._entries)

    def _append(self, start: int, stop: int) -> tuple[str, Sequence[FileEntry]]:
        return f"import-{self._chain[stop]}-{start}", self._entries[start:stop]

    @cached_property
    def _chain(self) -> list[str]:
        """For each count, a digest of that many leading messages."""
        chain = [""]
        for entry, said in zip(self._entries, self._digests, strict=True):
            chain.append(hash_id(chain[-1], said, entry.at.isoformat() if entry.at else ""))
        return chain

    @cached_property
    def _by_time(self) -> dict[tuple[datetime, str], list[int]]:
        places: dict[tuple[datetime, str], list[int]] = {}
        for index, entry in enumerate(self._entries):
            if entry.at:
                places.setdefault((entry.at, self._digests[index]), []).append(index)
        return places

    @cached_property
    def _by_id(self) -> dict[str, list[int]]:
        places = {}
        for start, stop in (*self._spans(), *((i, i + 1) for i in range(len(self._entries)))):
            key, _ = self._append(start, stop)
            places[first_message_id(self._session_key, key, self._messages[start:stop])] = [start]
        return places


def _has_time_of(given: FileEntry, stored: Entry) -> bool:
    # An earlier import may not have read the date, for want of --date-format. The metadata still shows it.
    return given.at in (None, stored.at) or (given.dated_by_metadata and given.metadata == stored.metadata)


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _details(entry: FileEntry) -> object:
    # As text, since times in different zones are equal, and so are 1 and true.
    at, metadata = entry.at and entry.at.isoformat(), entry.metadata and _text(entry.metadata)
    return at, metadata, entry.importance, entry.private, entry.speaker_id, entry.former_agent

"""Which of a session's messages stay out of its owner's memory. No I/O.

A message is private if it was appended while `Policy.user_memory` was not "read_write", whatever the policy
becomes later. `UserMemory.private` has their seq ranges. While the setting lasts, the last range is open: it
ends at `FOREVER`. An append to a session that has left Redis can't know the setting, so it only records the
value that its own policy names, and these functions work out the rest.
"""

from collections.abc import Sequence
from itertools import accumulate

from memory_store import ranges
from memory_store.policy import named_user_memory, stored_policy
from memory_store.storage.mongo.changes import (
    SessionChanges,
)
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.redis.batch import Batch

FOREVER = 2**53
Numbered = Sequence[tuple[int, Batch]]
"""Appends in order, each with its first seq."""


def switched(private: ranges.Merged, seq: int, user_memory: str) -> list[ranges.Range]:
    """The ranges, with this setting in force from a seq on."""
    later = [] if user_memory == "read_write" else [(seq, FOREVER)]
    return ranges.merge([*ranges.within(private, 1, seq - 1), *later])


def private_after(doc: SessionDoc, appends: Numbered, policy: str, switched_at: str) -> list[ranges.Range]:
    """The session's ranges after these appends. `policy` and `switched_at` are those in Redis."""
    private = ranges.merge(doc.user_memory.private)
    if not named_user_memory(doc.fixed_policy):
        for seq, batch in appends:
            if batch.user_memory and seq > doc.last_seq:
                private = switched(private, seq, batch.user_memory)
    if appends and int(switched_at) > appends[-1][1].received:
        return private  # the policy's setting came with a later append
    # The policy may have been set by something else than these appends. If in doubt, they are private.
    user_memory = stored_policy(doc.policy_after(policy)).user_memory
    if user_memory != "read_write" and not ranges.touch(private, FOREVER, FOREVER):
        return switched(private, doc.last_seq + 1, user_memory)
    return private


def private_changes(doc: SessionDoc, appends: Numbered, policy: str, switched_at: str) -> SessionChanges:
    """The same, as changes to the document."""
    private = private_after(doc, appends, policy, switched_at)
    return {} if private == ranges.merge(doc.user_memory.private) else {"private": private}


def numbered(batches: Sequence[Batch], after: int) -> Numbered:
    """The appends, if they follow this seq."""
    firsts = accumulate((len(batch.messages) for batch in batches), initial=after + 1)
    return list(zip(firsts, batches, strict=False))


def private_in_fork(source: SessionDoc, last: int) -> list[ranges.Range]:
    """The ranges of a fork that has the source's messages up to a seq, and its present setting."""
    is_open = ranges.touch(source.user_memory.private, FOREVER, FOREVER)
    return switched(source.user_memory.private, last + 1, "off" if is_open else "read_write")

"""A live session's bookkeeping in Redis."""

import re
import time
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from memory_store.context.budget import Load
from memory_store.errors import Damaged
from memory_store.names import GROUP, UserRef
from memory_store.storage import versions

_STORED_NAMES = {
    "policy_fixed": "fixed",
    "policy_changed": "stale",
    "cached_at": "born",
    "last_append": "active",
    "oldest_pending": "oldest",
    "verified": "checked",
    "has_user_notes": "adopted",
    "generation": "life",
    "erasing_until": "fenced",
    "pending_bytes": "bytes",
    "window_bytes": "size",
    "baseline": "marks",
}


class UserStamps(NamedTuple):
    """When a user's notes and sessions last changed, in microseconds. See users.py."""

    removed: str
    """A note was removed. No read shows a header that was built before this."""
    added: str
    """A person or an agent added a note, which every session takes up at its next read."""
    learned: str
    idle: str
    """With `learned`: a worker wrote notes, which a session takes up once it has been idle this long."""
    changed: str
    """Any of those, or an append to one of the sessions, or a rebuild of one."""
    since: str
    writer: str
    """With `since`: the key of the session that has made every change after that stamp, if any."""


class Seen(NamedTuple):
    """The first three of the `UserStamps`, as they were before a session's header was built."""

    removed: str
    added: str
    learned: str

    def with_newest(self, stamps: UserStamps) -> "Seen":
        """Once the session has taken up the newest notes."""
        return Seen(self.removed, stamps.added, stamps.learned)


class SessionState(Struct, frozen=True, kw_only=True, rename=_STORED_NAMES):
    """Ids and the policy are JSON text, or empty. Stamps are microseconds, as text for Lua's sake.

    The scripts leave out the fields that have a default, until they first set them.
    """

    format: int
    namespace: str
    id: str
    owner: str
    agent: str = ""
    policy: str
    policy_fixed: bool
    """Set by `configure`, after which appends don't change the policy."""
    policy_changed: bool
    """An append brought another policy than the one that the header was built for."""
    switched_at: str = "0"
    """Stamp of the last append that changed the policy's `user_memory`."""
    encoding: str
    cached_at: str
    """Stamp of when Redis began to hold the session. It changes if the session expires and comes back."""
    last_append: str
    oldest_pending: str
    """Stamp of the oldest unarchived append, if there is one."""
    verified: bool
    """It has been checked against MongoDB, so its seqs and its owner are final."""
    has_user_notes: bool
    """The header was built with the owner's notes."""
    hides_user_notes: bool = False
    """It was built for a policy that leaves them out."""
    synced: bool = False
    """MongoDB knows that an app resends the conversation, so erasures keep fingerprints."""
    generation: int
    revision: int
    version: int
    """With `generation` and `revision`: those of the MongoDB document that the header was built from."""
    listed_version: int = 0
    """The `version` whose deleted messages Redis has listed, so that no retry shows them: see deleted.lua."""
    erasing_until: int
    """Until this time, in milliseconds, an erasure is under way and `if_version` fails."""
    build: int
    """Rises with each rebuild."""
    numbering: int
    """Rises when a rebuild gives the pending appends other seqs."""
    last: int
    archived: int
    """With `last`: the highest seq in MongoDB, and the highest of all."""
    pending_bytes: int
    window_bytes: int
    """Tells a whole window from one that was evicted or damaged."""
    cut: int
    """The highest seq that has left the window."""
    tokens: int
    rounds: int
    """With `tokens`: running totals, which have meaning only against `baseline` and `trim_at`."""
    trim_at: int
    baseline: tuple[int, int, int, int, int]
    """At the last rebuild: tokens of pins and memory; then the totals of folded tokens, rounds and seqs."""
    requests: str = ""
    from_transcript: int = 0
    """With `requests`: the `Basis` of Claude's thinking."""
    calibration: str = ""
    """A `Calibration`, once an append has brought the provider's count."""
    user: str = ""
    """The key of the owner's shared record."""
    seen: Seen | None = None
    """None unless the header was built for an owner, and still has its notes."""
    unsaved: str | None = None
    """If it was built with no document in MongoDB: what its `shown_notes` would be, joined by spaces."""

    is_outdated: bool = False
    """The header may hold a note that has been removed. This and the next are set by `checked_against`."""
    quiet_since: str = ""
    """When the owner's notes, or another session of theirs, last changed."""

    @property
    def owner_ref(self) -> UserRef | None:
        return None if self.owner in ("", GROUP) else UserRef(self.namespace, self.owner, self.agent)

    def wants_newest_notes(self, stamps: UserStamps) -> bool:
        """append.lua applies the same rule to the pause that an append ends."""
        if not (self.has_user_notes and self.seen):
            return True
        is_idle = time.time() * 1e6 - int(self.last_append) >= int(stamps.idle)
        has_news = self.seen.added != stamps.added or (self.seen.learned != stamps.learned and is_idle)
        return has_news and not self.hides_user_notes

    def checked_against(self, stamps: UserStamps | None, key: str, *, is_only_shard: bool) -> "SessionState":
        """The state of an owned session as a read must take it. Any other shard has stamps of its own."""
        if not (stamps and self.seen and self.seen.removed == stamps.removed):
            return replace(self, has_user_notes=False, is_outdated=self.has_user_notes or bool(self.seen))
        quiet_since = (stamps.since if stamps.writer == key else stamps.changed) if is_only_shard else ""
        return replace(self, has_user_notes=not self.wants_newest_notes(stamps), quiet_since=quiet_since)

    @property
    def load(self) -> Load:
        """An estimate that errs towards a compaction: it may count copies of the instructions."""
        pinned, memory, tokens, rounds, seqs = self.baseline
        return Load(pinned, memory, self.tokens - tokens, self.rounds - rounds, self.last - seqs)

    def same_build(self, other: "SessionState") -> bool:
        """Whether the session was neither rebuilt nor dropped from Redis between the two."""
        return (self.cached_at, self.build) == (other.cached_at, other.build)


class _AnyState(Struct):
    format: int
    id: object = None


_STAMPS = re.compile(r"([0-9]+) " * 6 + r"([0-9a-f]*)")
_decode = msgspec.json.Decoder(SessionState).decode


def stored_fields(**fields: object) -> dict[str, object]:
    """Fields of a state under the names that Redis and the scripts have for them."""
    return {_STORED_NAMES.get(name, name): value for name, value in fields.items()}


def parse_state(raw: bytes) -> SessionState:
    try:
        state = _decode(raw)
        if state.format <= versions.FORMAT and state.archived <= state.last:
            return state
    except ValueError:
        pass
    with suppress(ValueError):  # a newer format may have other fields
        versions.STATE.check(msgspec.json.decode(raw, type=_AnyState).format)
    raise Damaged("a session in Redis is damaged: its state is not readable")


def parse_stamps(raw: bytes | None) -> UserStamps | None:
    """None if they are missing or damaged."""
    found = _STAMPS.fullmatch((raw or b"").decode("latin-1"))
    return UserStamps(*found.groups()) if found else None


def id_if_newer(raw: bytes | None) -> str | None:
    """The session's id if its state has a newer format than this release reads. It is empty if unknown."""
    with suppress(ValueError):
        state = msgspec.json.decode(raw or b"", type=_AnyState)
        if state.format > versions.FORMAT:
            return str(state.id or "")
    return None


def trim_point(total: int, held: int, max_tokens: int) -> int:
    """The running total at which a window that holds `held` tokens now is next trimmed."""
    return total + max(max_tokens - held, 0) + max_tokens // 8

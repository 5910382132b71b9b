"""Every Redis key name. `session` is the hash of a namespace and a session id.

In a cluster each shard has its own set of them, with its hash tag after the prefix.
"""

from functools import cache, lru_cache
from hashlib import sha1
from itertools import count
from typing import Literal, NamedTuple

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

PREFIX = "memory:"
SHARDS = 64
"""In a cluster. Part of the stored format: it decides where each session is."""

Queue = Literal["archive", "compact", "index", "profile"]
QUEUES: tuple[Queue, ...] = ("archive", "compact", "index", "profile")

BACKLOG = f"{PREFIX}backlog"
"""Hash: the messages and bytes that wait to be archived, over all sessions of the shard."""
UNARCHIVED = f"{PREFIX}unarchived"
"""Sorted set: the sessions that those belong to, in order of namespace and owner."""
LISTED = f"{PREFIX}listed"
"""String: it exists once that list has been completed with the sessions that an older release left."""
CLOSED = f"{PREFIX}closed"
"""Sorted set: sessions that were deleted in the last day, which a late reply must not start again."""
QUOTAS = f"{PREFIX}quotas"
"""Hash: the `max_bytes` of each namespace that has one. quota.lua explains the keys that count its bytes."""
WORKERS = f"{PREFIX}workers"
"""Sorted set: each worker's name, scored by its last heartbeat."""
SWEPT = f"{PREFIX}swept"
"""String: the time, by MongoDB's clock, up to which changes there have been checked against this shard."""


class SessionKeys(NamedTuple):
    state: str
    """String: JSON of `SessionState`."""
    header: str
    """String: pins and rendered memory."""
    window: str
    """String: a line for each of the newest messages."""
    pending: str
    """List: the appends that are not yet in MongoDB."""
    recent: str
    """Sorted set: ids of the last minutes' appends, by which the client's own retries are known.
    Also those of deleted messages: see deleted.lua."""


class BacklogKeys(NamedTuple):
    totals: str
    sessions: str


BACKLOG_KEYS = BacklogKeys(BACKLOG, UNARCHIVED)


class QueueKeys(NamedTuple):
    due: str
    """Sorted set: sessions, scored by when they are due or their lease ends."""
    woken: str
    """Set: sessions that were made due again while they were claimed."""
    claims: str
    """Hash: the token of each session's current claim."""
    failures: str
    """Hash: tries so far, and the last cause, for each session that is backing off."""


@lru_cache(maxsize=1024)
def session(key: str) -> SessionKeys:
    base = f"{PREFIX}s:{key}:"
    return SessionKeys(base + "state", base + "frame", base + "window", base + "pending", base + "recent")


ALL_STATES = session("*").state


def session_of(state_key: str) -> str:
    return state_key.split(":")[-2]


def short_hash(namespace: str) -> str:
    """How the scripts name a namespace, which is given as JSON text: `short_hash` in shared.lua."""
    return sha1(namespace.encode(), usedforsecurity=False).hexdigest()[:20]


def idempotency(session_key: str, idempotency_hash: str) -> str:
    """String with a life of a day: the append that an idempotency key stands for."""
    return f"{PREFIX}s:{session_key}:once:{idempotency_hash}"


def stamps_of(user: str) -> str:
    """String: `UserStamps`. `user` is the key of a user's shared record."""
    return f"{PREFIX}u:{user}"


def sessions_of(user: str) -> str:
    """Sorted set: the sessions that were built with those stamps, scored by when they expire.

    Both keys expire with the last of these sessions.
    """
    return f"{PREFIX}u:{user}:sessions"


def unsaved(namespace: str) -> str:
    """Sorted set: sessions whose claim only Redis knows, as `<short_hash of the owner>:<session>`."""
    return f"{PREFIX}unsaved:{short_hash(namespace)}"


def queue(name: Queue) -> QueueKeys:
    return QueueKeys(*(f"{PREFIX}q:{name}:{part}" for part in QueueKeys._fields))


def waiting(name: Queue) -> str:
    """Sorted set: due sessions that no worker has claimed yet, in order of namespace and time."""
    return f"{PREFIX}q:{name}:waiting"


def periodic_lock(job: str) -> str:
    """String with a short life: the worker that runs this periodic job now."""
    return f"{PREFIX}turn:{job}"


def jobs(worker: str) -> str:
    """Sorted set: the arq queue of one worker."""
    return f"{PREFIX}jobs:{worker}"


@cache
def hash_tags() -> list[str]:
    """For each of as many equal ranges of slots as there are shards, the lowest number that hashes into it.

    So nodes that have equal ranges of slots have equal shares of the sessions.
    """
    tags: dict[int, str] = {}
    numbers = map(str, count())
    while len(tags) < SHARDS:
        number = next(numbers)
        tags.setdefault(key_slot(number.encode()) * SHARDS // REDIS_CLUSTER_HASH_SLOTS, f"{{{number}}}")
    return [tags[shard] for shard in range(SHARDS)]

"""The size of a run, and its sessions."""

import random
from dataclasses import dataclass

from benchmarks.chaos.formats import FORMATS

SESSION_TTL = 3.0
LEASE = 3.0


@dataclass(frozen=True)
class Plan:
    seed: int = 1
    writers: int = 8
    workers: int = 3
    sessions: int = 200
    messages: int = 50_000
    """At least this many are acknowledged. Writers also go on until every fault has struck."""
    seconds: float = 240
    """What the writers pace themselves for. A slow machine takes longer."""
    calm: float = 20
    """Mean seconds between two faults of one kind."""
    patience: float = 180
    """Seconds that anything may take to happen. The last sweep for erased text comes after 120."""
    faults: bool = True
    cluster: bool = False
    """Redis is a cluster of three primaries, each with a replica."""
    plants: tuple[str, ...] = ()


SHORT = Plan(writers=4, sessions=30, messages=3000, seconds=20, calm=8)


@dataclass(frozen=True)
class Session:
    number: int
    user: str | None
    policy: dict
    writers: list[int]
    erasures: tuple[str, ...]
    """The calls that its first writer makes now and then. The others keep appending meanwhile."""
    format: str
    user_is_deleted: bool

    @property
    def id(self):
        return f"chat:{self.number} 会话"


def sessions_of(plan):
    """Traits repeat with different periods, so that a short run has each and a long one their mixtures."""
    rng = random.Random(f"{plan.seed} sessions")
    sessions = []
    for number in range(plan.sessions):
        policy = {
            "strategy": "window" if number % 7 == 6 else rng.choice(["hybrid", "hybrid", "summary"]),
            "max_tokens": rng.choice([1000, 1500, 3000]),
            "keep_rounds": rng.choice([1, 3, 5]),
        }
        sharers = rng.choice([2, 3]) if number % 3 == 0 else 1
        writers = [(number + offset) % plan.writers for offset in range(min(sharers, plan.writers))]
        # A rewind's message must still exist, so `delete_user` only reaches sessions that never rewind.
        erasures = {
            0: ("rewind", "rewind", "delete_messages"),
            1: ("rewind", "delete_messages", "delete"),
            8: ("delete_user",),
        }.get(number % 10, ())
        user = None if number % 10 in (4, 5) else f"user:{number // 2}"
        stored_as = FORMATS[number // 4 % 3] if number % 4 == 3 else "openai"
        sessions.append(Session(number, user, policy, writers, erasures, stored_as, number % 10 in (8, 9)))
    return sessions

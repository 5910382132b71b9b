"""A live session's bookkeeping in Redis."""

from typing import TypedDict

import orjson

from memory_store.codec import FORMAT, check_format
from memory_store.context.budget import Load


class State(TypedDict):
    """Ids and the policy are JSON text, or empty. Stamps are microseconds, as text for Lua's sake."""

    format: int
    namespace: str
    id: str
    owner: str
    policy: str
    fixed: bool
    """`configure` has fixed the policy."""
    encoding: str
    born: str
    """Stamp of when Redis began to hold the session. It tells this stay from earlier ones."""
    active: str
    """Stamp of the last append."""
    oldest: str
    """Stamp of the oldest unarchived append, if there is one."""
    checked: bool
    """It has been checked against MongoDB, so seqs are final."""
    adopted: bool
    """The frame has the owner's notes."""
    stale: bool
    """The frame was built for another policy."""
    expiring: bool
    life: int
    revision: int
    version: int
    """With `life` and `revision`: those of the MongoDB document that the frame was built from."""
    fenced: int
    """Until this time, in milliseconds, an erasure is under way and `if_version` fails."""
    build: int
    """Rises with each publish."""
    numbering: int
    """Rises when a publish rewrites the pending list."""
    last: int
    archived: int
    bytes: int
    """Size of the pending list."""
    size: int
    """Size of the window, by which an evicted key is noticed."""
    cut: int
    tokens: int
    rounds: int
    """With `tokens`: running totals, which only have meaning against the marks below."""
    trim_at: int
    marks: list[int]
    """Tokens of pins and of memory; then the totals of tokens, rounds and seqs that are folded."""


def parse_state(raw: bytes) -> State:
    state: State = orjson.loads(raw)
    if state["format"] != FORMAT:
        check_format(state["format"], "a session in Redis")
    return state


def load_of(state: State) -> Load:
    """An estimate that errs towards a compaction: it may count copies of the instructions."""
    pinned, memory, tokens, rounds, seqs = state["marks"]
    return Load(pinned, memory, state["tokens"] - tokens, state["rounds"] - rounds, state["last"] - seqs)


def trim_point(total: int, held: int, max_tokens: int) -> int:
    """The running total at which a window that holds `held` tokens now is next trimmed."""
    return total + max(max_tokens - held, 0) + max_tokens // 8

"""What rebuild.lua is given."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class Rebuild:
    """The arguments of rebuild.lua. `expect` and `set` are `stored_fields` of the state."""

    key: str
    expect: dict[str, object]
    set: dict[str, object]
    seen_policy: str
    seen_append: str
    seen_calibration: str
    calibration: str
    upto: int
    """The lines stand for the session up to this seq, by the old numbering."""
    cut: int
    ttl: int
    wake: bool
    drop: bool
    """Remove the session from Redis if it is empty."""
    said: str = ""
    """When the last message was said, for `Policy.timestamps`."""
    deleted: Sequence[str] = ()
    """Ids for the list in deleted.lua, if `set` has a `listed_version`."""
    shift: int = 0
    """What the new numbering adds to the seqs of appends that came meanwhile."""
    replaced: int = 0
    """How many of the oldest pending appends give way."""
    messages: int = 0
    bytes: int = 0
    """With `messages`: the change in the backlog."""

"""How often a worker does things, and how long it waits."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Intervals:
    """All are in seconds. They are not settings: only tests use other values, so that they needn't wait."""

    tick: float = 2.0
    """Between heartbeats, and between runs of each periodic job."""
    slowest_poll: float = 0.1
    """The longest pause of an idle worker before it asks for work again."""
    after_outage: float = 1.0
    """From an error of Redis to the next try."""
    first_retry: float = 0.5
    """From a job's first failure to its next try. The wait doubles with each further failure."""
    index_delay: float = 30.0
    """From new messages to their indexing. Search finds unindexed messages too, so a few may gather."""

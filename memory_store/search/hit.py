"""What a search returns."""

from dataclasses import dataclass

from memory_store.messages.entry import Entry


@dataclass(frozen=True, slots=True)
class Hit(Entry):
    session_id: str
    score: float
    """Higher is better. Scores compare only within one search."""
    excerpt: str
    """The message's text, or the passage of a long one that matched."""

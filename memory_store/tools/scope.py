"""What an agent's tools may reach, and the names of those that keep notes."""

from collections.abc import Callable
from dataclasses import dataclass

from memory_store.names import UserRef
from memory_store.policy import Policy
from memory_store.search.searcher import Searcher
from memory_store.session.rules import Caller

REMEMBER_TOOL, FORGET_TOOL, LIST_TOOL = "remember", "forget", "list_notes"


@dataclass(frozen=True, slots=True)
class ToolScope:
    """Fixed by the program. No argument from a model changes it."""

    searcher: Searcher
    target: Caller | UserRef
    """A session, or with none a user."""
    whole_user: bool
    """Whether a session's tools also read its owner's other sessions."""
    max_tokens: int
    policy: Policy
    """The client's, which counts where there is no session."""
    redact: Callable[[str], str]

"""Who owns a session, and which policy it follows. No I/O."""

from dataclasses import dataclass

from memory_store.errors import Forbidden
from memory_store.names import Ref
from memory_store.policy import Policy


@dataclass(frozen=True, slots=True)
class Caller:
    """Who wants a session, should Redis not hold it yet."""

    ref: Ref
    user: str = ""
    """As JSON text. The first one given owns the session."""
    policy: Policy | None = None
    """Stands in until the session has a policy."""

    def check(self, owner: str) -> None:
        if self.user and owner and self.user != owner:
            raise Forbidden("the session belongs to another user")

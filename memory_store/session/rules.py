"""Who owns a session, and which policy it follows. No I/O."""

from dataclasses import dataclass

from memory_store.errors import Forbidden
from memory_store.names import Ref
from memory_store.policy import Policy, stored_policy
from memory_store.session.phases import Phase, phase_of
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.redis.state import SessionState


@dataclass(frozen=True, slots=True)
class Caller:
    """A client's call on one session."""

    ref: Ref
    user: str = ""
    """As JSON text. The first one given owns the session."""
    policy: Policy | None = None
    """The client's own. Its appends give it to the session."""

    @property
    def default_policy(self) -> Policy:
        return self.policy or stored_policy(None)

    def check(self, owner: str) -> None:
        if self.user and owner and self.user != owner:
            raise Forbidden("the session belongs to another user")


def owner_of(state: SessionState | None, doc: SessionDoc) -> str:
    """MongoDB's word is final. Redis's counts until MongoDB has one, unless the session was deleted since."""
    return doc.owner or (state.owner if state and phase_of(state, doc) is not Phase.DELETED else "")


def policy_for(stored: str, last_seq: int, caller: Caller | None) -> Policy:
    """The policy that a call goes by. `stored` is the session's: see `SessionDoc.policy_after`.

    The caller's stands in while the session has neither a policy nor a message.
    """
    return caller.default_policy if caller and not stored and not last_seq else stored_policy(stored)


def budget_for(policy: Policy, caller: Caller, max_tokens: int | None) -> int:
    """The client's policy and the call's `max_tokens` can lower the session's budget, but not raise it."""
    return min(policy.max_tokens, max_tokens or policy.max_tokens, (caller.policy or policy).max_tokens)

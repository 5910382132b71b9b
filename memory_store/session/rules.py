"""Who owns a session, and which policy it follows. No I/O."""

from typing import NamedTuple

from msgspec import Struct

from memory_store.checks import check_id
from memory_store.codec import dumps
from memory_store.errors import Forbidden, InvalidInput
from memory_store.names import GROUP, Ref, session_ref
from memory_store.policy import Policy, stored_policy
from memory_store.session.phases import Phase, phase_of
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.redis.state import SessionState


class Parties(NamedTuple):
    """Whose a session is. Each is JSON text, or empty."""

    owner: str
    agent: str


class Caller(Struct, frozen=True):
    """A client's call on one session."""

    ref: Ref
    user: str = ""
    """As JSON text. The first one given owns the session. With a speaker, it is `GROUP`."""
    policy: Policy | None = None
    """The client's own. Its appends give it to the session."""
    agent: str = ""
    """Like `user`."""
    speaker: str = ""
    """As JSON text. In a group, the user who said the messages, or who is being answered."""

    @property
    def default_policy(self) -> Policy:
        return self.policy or stored_policy(None)

    @property
    def anonymous(self) -> "Caller":
        """The same call without the user and the agent, so that it claims nothing."""
        return Caller(self.ref, policy=self.policy)

    def check(self, session: SessionDoc | SessionState | Parties) -> None:
        if self.user and session.owner and self.user != session.owner:
            raise self.refusal("user")
        if self.agent and session.agent and self.agent != session.agent:
            raise self.refusal("agent")

    def refusal(self, party: str) -> Forbidden:
        """The error for a session that has another "user" or "agent"."""
        if party == "agent":
            return Forbidden("the session belongs to another agent")
        if self.user == GROUP:
            return Forbidden("the session belongs to a user, so it takes no speaker_id: a group has no owner")
        return Forbidden(
            "the session belongs to another user, or is a group. In a group, give speaker_id and no user_id"
        )


def caller_of(
    namespace: str,
    policy: Policy | None,
    session_id: str,
    user_id: str | None,
    agent_id: str | None,
    speaker_id: str | None,
) -> Caller:
    """The caller for a call's ids, which are checked."""
    user, agent = stored_id(user_id, "user_id"), stored_id(agent_id, "agent_id")
    ref = session_ref(namespace, check_id(session_id, "session_id"))
    if speaker_id is None:
        return Caller(ref, user, policy, agent)
    if user:
        raise InvalidInput("give user_id or speaker_id, not both: a group has speakers, and no owner")
    return Caller(ref, GROUP, policy, agent, stored_id(speaker_id, "speaker_id"))


def stored_id(value: str | None, name: str) -> str:
    """A checked id as JSON text, or empty for none."""
    return "" if value is None else dumps(check_id(value, name))


def parties_of(state: SessionState | None, doc: SessionDoc) -> Parties:
    """MongoDB's word is final. Redis's counts until MongoDB has one, unless the session was deleted since."""
    if state is None or phase_of(state, doc) is Phase.DELETED:
        return Parties(doc.owner, doc.agent)
    return Parties(doc.owner or state.owner, doc.agent or state.agent)


def policy_for(stored: str, last_seq: int, caller: Caller | None) -> Policy:
    """The policy that a call goes by. `stored` is the session's: see `SessionDoc.policy_after`.

    The caller's stands in while the session has neither a policy nor a message.
    """
    return caller.default_policy if caller and not stored and not last_seq else stored_policy(stored)


def budget_for(policy: Policy, caller: Caller, max_tokens: int | None) -> int:
    """The client's policy and the call's `max_tokens` can lower the session's budget, but not raise it."""
    return min(policy.max_tokens, max_tokens or policy.max_tokens, (caller.policy or policy).max_tokens)

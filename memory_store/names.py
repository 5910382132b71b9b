"""How namespaces, sessions and users are named in both stores.

Callers' ids may hold any character, so keys are hashes of them, and the ids are stored as JSON text.
"""

from functools import lru_cache
from typing import NamedTuple

from memory_store.codec import dumps, hash_id

GROUP = "null"
"""What a group has for an owner: the JSON text of no id. So the check that keeps a second user out of a
session also keeps every user from claiming a group, and every speaker out of a user's session."""


class Ref(NamedTuple):
    """A session."""

    key: str
    namespace: str
    """As JSON text, like `id`."""
    id: str


class UserRef(NamedTuple):
    """A user as one agent knows them, or as all do. Each has its own record. Ids are JSON text."""

    namespace: str
    id: str
    agent: str = ""

    @property
    def key(self) -> str:
        return hash_id("user", *filter(None, self))

    @property
    def shared(self) -> "UserRef":
        return self._replace(agent="")

    @property
    def visible(self) -> list["UserRef"]:
        """The records that this agent may read."""
        return [self.shared, self] if self.agent else [self]


@lru_cache(maxsize=1024)
def session_ref(namespace: str, session_id: str) -> Ref:
    stored_namespace, stored_id = dumps(namespace), dumps(session_id)
    return Ref(hash_id("session", stored_namespace, stored_id), stored_namespace, stored_id)


def user_ref(namespace: str, user_id: str, agent_id: str | None = None) -> UserRef:
    return UserRef(dumps(namespace), dumps(user_id), "" if agent_id is None else dumps(agent_id))


@lru_cache(maxsize=1024)
def user_key(namespace: str, owner: str) -> str:
    """The key of the shared record of a session's owner, or an empty string if it has none. Both are JSON."""
    return "" if owner in ("", GROUP) else UserRef(namespace, owner).key


def sibling_key(namespace: str, session_id: str) -> str:
    """The key of a session, in a namespace that is given as JSON text."""
    return hash_id("session", namespace, dumps(session_id))

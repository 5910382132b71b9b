"""How namespaces, sessions and users are named in both stores.

Callers' ids may hold any character, so keys are hashes of them, and the ids are stored as JSON text.
"""

from typing import NamedTuple

from memory_store.codec import dumps, hash_id


class Ref(NamedTuple):
    """A session or a user."""

    key: str
    namespace: str
    """As JSON text, like `id`."""
    id: str


def session_ref(namespace: str, session_id: str) -> Ref:
    return _ref("session", dumps(namespace), dumps(session_id))


def user_ref(namespace: str, user_id: str) -> Ref:
    return _ref("user", dumps(namespace), dumps(user_id))


def owner_ref(namespace: str, owner: str) -> Ref:
    """The user that a stored session names, from the JSON texts that it holds."""
    return _ref("user", namespace, owner)


def sibling_key(namespace: str, session_id: str) -> str:
    """The key of a session, in a namespace that is given as JSON text."""
    return _ref("session", namespace, dumps(session_id)).key


def _ref(kind: str, namespace: str, name: str) -> Ref:
    return Ref(hash_id(kind, namespace, name), namespace, name)

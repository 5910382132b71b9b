"""A namespace's own settings. MongoDB holds them, and Redis has a copy of `max_bytes` for appends."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from memory_store.checks import check_number, check_text
from memory_store.codec import dumps, loads, printable
from memory_store.errors import Forbidden, InvalidInput
from memory_store.notes.keys import MAX_KEY_LENGTH
from memory_store.storage.stores import Stores

LONGEST_AGE = timedelta(days=36_500)
LEAST_BYTES = 16_384
MOST_KEYS = 32
MAX_DESCRIPTION_LENGTH = 200
_MAX_KEYS_BYTES = 4096
"""All keys and descriptions together. They go into every request to the LLM."""
_MICROSECOND = timedelta(microseconds=1)


class _Unchanged:
    def __repr__(self) -> str:
        return "UNCHANGED"


UNCHANGED: Any = _Unchanged()
"""The default of an argument for which None has a meaning of its own."""


@dataclass(frozen=True, slots=True)
class NamespaceSettings:
    max_age: timedelta | None
    max_bytes: int | None
    profile_keys: dict[str, str]
    """Description by key."""


async def settings_of(stores: Stores, namespace: str) -> NamespaceSettings:
    doc = await stores.namespaces.get(namespace)
    max_age = doc.max_age * _MICROSECOND if doc.max_age else None
    return NamespaceSettings(max_age, doc.max_bytes, loads(doc.profile_keys) or {})


async def configure_namespace(
    stores: Stores, namespace: str, max_age: object, max_bytes: object, profile_keys: object, may_raise: bool
) -> NamespaceSettings:
    """Without `may_raise`, it refuses to raise or lift `max_bytes`."""
    changes: dict[str, object] = {}
    if max_age is not UNCHANGED:
        changes["max_age"] = None if max_age is None else _check_age(max_age)
    if max_bytes is not UNCHANGED:
        is_lifted = max_bytes is None
        changes["max_bytes"] = None if is_lifted else check_number(max_bytes, "max_bytes", LEAST_BYTES, 2**50)
    if profile_keys is not UNCHANGED:
        changes["profile_keys"] = None if profile_keys is None else _check_keys(profile_keys)
    await stores.mongo.prepare()
    if changes and not await stores.namespaces.change(namespace, changes, may_raise=may_raise):
        raise Forbidden(
            "a namespace's key may lower its max_bytes, but not raise or lift it: ask whoever runs the "
            "server. Nothing was changed"
        )
    if "max_bytes" in changes:
        await _copy_limit(stores, namespace)
    return await settings_of(stores, namespace)


async def remove_settings(stores: Stores, namespace: str, may_raise: bool) -> None:
    """Without `may_raise` the limit on bytes stays, or a tenant could lift it by deleting its data."""
    changes = dict.fromkeys(["max_age", "profile_keys", *["max_bytes"] * may_raise])
    await stores.namespaces.change(namespace, changes)
    if may_raise:
        await stores.quotas.set_limit(namespace, None)


async def _copy_limit(stores: Stores, namespace: str) -> None:
    """Put the limit in force now, over the backlog. A worker finds the sessions that are archived already."""
    await stores.quotas.set_limit(namespace, limit := (await stores.namespaces.get(namespace)).max_bytes)
    if limit:
        await stores.quotas.charge(await stores.live.unarchived(namespace))


def _check_age(value: object) -> int:
    """In microseconds."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    most = LONGEST_AGE.total_seconds()
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 1 <= seconds <= most:
        raise InvalidInput("max_age must be a timedelta or a number of seconds, from 1 second to 100 years")
    return round(seconds * 1e6)


def _check_keys(given: object) -> str | None:
    """As JSON text, or None if there are none."""
    if not isinstance(given, Mapping) or len(given) > MOST_KEYS:
        raise InvalidInput(f"profile_keys must be a dict of at most {MOST_KEYS} descriptions by key")
    for key, description in given.items():
        check_text(key, "a key of profile_keys", MAX_KEY_LENGTH)
        # A model's reply is cleaned like this, so it could never give another key.
        if key != " ".join(printable(key).split()) or not any(map(str.isalnum, key)):
            raise InvalidInput(
                f"profile_keys: {key!a} needs a letter or a digit, and single spaces inside only"
            )
        check_text(description, f"profile_keys[{key!a}]", MAX_DESCRIPTION_LENGTH)
    if len({key.casefold() for key in given}) < len(given):
        raise InvalidInput("profile_keys has two keys that differ only in case")
    text = dumps({key: printable(description) for key, description in given.items()})
    if len(text.encode()) > _MAX_KEYS_BYTES:
        raise InvalidInput("profile_keys is over its limit of 4 KiB: shorten the descriptions")
    return text if given else None

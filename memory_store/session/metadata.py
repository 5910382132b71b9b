"""A session's own metadata: checking it, merging it, and the hashes by which it is found. No I/O.

It is stored as JSON text, and a query holds only hashes. So no key or value ever reaches MongoDB as a field's
name or as an operator.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

from memory_store.checks import check_id, plain, quoted
from memory_store.codec import dumps, hash_id, loads
from memory_store.errors import InvalidInput
from memory_store.formats import rewritten_data
from memory_store.json_size import is_small
from memory_store.storage.mongo.changes import SessionChanges

MAX_KEYS = 64
MAX_BYTES = 16 << 10
_LIMITS = f"a session's metadata may have {MAX_KEYS} keys and take {MAX_BYTES >> 10} KiB as JSON"

Metadata = dict[str, Any]


def check_metadata(given: object, redact: Callable[[str], str] | None = None) -> Metadata:
    """Changes to a session's metadata, in JSON's types. A key whose value is None is to be removed."""
    changes = _checked(given, "metadata")
    _stored_text(_merged({}, changes))
    return dict(rewritten_data(changes, redact)) if redact else changes


def check_where(namespace: str, given: object) -> list[str]:
    """The hashes that a session must have."""
    wanted = _checked({} if given is None else given, "where")
    if len(wanted) > MAX_KEYS:
        raise InvalidInput(f"where is over its limit: {_LIMITS}")
    for key, value in wanted.items():
        if value is None:
            raise InvalidInput(f"where[{quoted(key)}] must not be None, which no session's metadata holds")
    return _hashes(namespace, wanted)


def metadata_changes(namespace: str, stored: str, changes: Metadata) -> SessionChanges:
    """What saves the stored metadata with these changes. It is empty if they change nothing."""
    merged = _merged(loads(stored), changes)
    if (text := _stored_text(merged)) == stored:
        return {}
    return {"metadata": text if merged else None, "metadata_hashes": _hashes(namespace, merged) or None}


def _checked(given: object, name: str) -> Metadata:
    if not isinstance(given, Mapping):
        raise InvalidInput(f"{name} must be a dict, not {type(given).__name__}")
    if not is_small(given, 4 * MAX_BYTES):  # it is refused before any time goes into copying it
        raise InvalidInput(f"{name} is over its limit: {_LIMITS}")
    fields: Metadata = plain(given, name)
    for key in fields:
        check_id(key, f"a key of {name}")
    return fields


def _merged(stored: Metadata, changes: Metadata) -> Metadata:
    return {key: value for key, value in (stored | changes).items() if value is not None}


def _stored_text(metadata: Metadata) -> str:
    text = dumps(metadata)
    if len(metadata) > MAX_KEYS or len(text.encode()) > MAX_BYTES:
        raise InvalidInput(f"metadata is over its limit: {_LIMITS}; nothing was changed")
    return text


def _hashes(namespace: str, metadata: Metadata) -> list[str]:
    return [
        hash_id("metadata", namespace, json.dumps([key, _comparable(value)], sort_keys=True))
        for key, value in metadata.items()
    ]


def _comparable(value: Any) -> Any:
    """JSON has one kind of number, so 1.0 equals 1. Neither equals True or "1"."""
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value

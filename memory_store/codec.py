"""JSON text that holds any Python string and integer, and the hashes that name things in the stores."""

from datetime import datetime
from hashlib import blake2b
from typing import Any

import orjson

from memory_store import large_json
from memory_store.errors import Damaged


def dumps(value: object) -> str:
    """JSON text that encodes as UTF-8 and has no NUL, so both stores take it. `json.loads` reads it back."""
    try:
        return orjson.dumps(value).decode()
    except TypeError:  # half of a surrogate pair, or an integer past 64 bits
        return large_json.write(value, separators=(",", ":"), default=datetime.isoformat)


def loads(text: str | None) -> Any:
    """The inverse of `dumps`; a missing value stays missing."""
    try:
        return None if text is None else large_json.parse(text)
    except (ValueError, TypeError):
        raise Damaged("a stored value is damaged: it is not JSON") from None


def hash_id(*parts: str) -> str:
    """128 bits in hex that name the parts, whatever characters they hold."""
    return blake2b(dumps(parts).encode(), digest_size=16).hexdigest()


def printable(text: str) -> str:
    """The text with NUL and halves of surrogate pairs replaced, as LLM endpoints need it."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "\ufffd")

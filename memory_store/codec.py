"""JSON that holds any Python string and integer, and the hashes that name things in the stores.

orjson is quick, but refuses half of a surrogate pair, can't write an integer past 64 bits, and reads one
as a float. Every fallback to the standard library for those is in this file.
"""

import json
import re
from collections.abc import Callable
from datetime import datetime
from hashlib import blake2b
from typing import Any

import msgspec
import orjson

from memory_store.errors import Damaged

_SHORT_JSON = 500
_LONG_NUMBER = re.compile(r"[0-9]{19}")


def encode(value: object, default: Callable[[Any], object] | None = None) -> tuple[bytes, bool]:
    """The value as JSON in UTF-8, and whether `parse_quickly` reads it back exactly."""
    try:
        return orjson.dumps(value, default), True
    except TypeError:
        return json.dumps(value, separators=(",", ":"), default=default or datetime.isoformat).encode(), False


def dumps(value: object) -> str:
    """JSON text that encodes as UTF-8 and has no NUL, so both stores take it. `json.loads` reads it back."""
    return encode(value)[0].decode()


def loads(text: str | None) -> Any:
    """The inverse of `dumps`, for stored values; a missing value stays missing."""
    try:
        return None if text is None else json.loads(text)
    except (ValueError, TypeError):
        raise Damaged("a stored value is damaged: it is not JSON") from None


def parse(data: bytes | bytearray) -> Any:
    """The exact value of JSON in UTF-8. Raises `ValueError`, or `RecursionError` if it nests too deeply."""
    try:
        return msgspec.json.decode(data)
    except ValueError:  # it refuses half of a surrogate pair, and NaN
        return json.loads(data.decode())


def parse_quickly(data: bytes) -> Any:
    """Like `parse`, but an integer past 64 bits may come back as a float."""
    try:
        return orjson.loads(data)
    except ValueError:
        return parse(data)


def parse_sendable(text: str) -> Any:
    """Like `parse`, for a model's JSON. It refuses what no provider takes, such as NaN or half a pair."""
    # In a longer text, orjson could also nest deeper than Python can.
    if len(text) < _SHORT_JSON and not _LONG_NUMBER.search(text):
        try:
            return orjson.loads(text)
        except ValueError:
            pass
    value = _STRICT_NUMBERS.decode(text)
    if "\\u" in text:
        json.dumps(value, ensure_ascii=False).encode()
    return value


def _finite(text: str) -> float:
    number = float(text)
    if number - number != 0:
        raise ValueError(f"JSON can't hold {text}")
    return number


_STRICT_NUMBERS = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)


def hash_id(*parts: str) -> str:
    """128 bits in hex that name the parts, whatever characters they hold."""
    return blake2b(dumps(parts).encode(), digest_size=16).hexdigest()


def printable(text: str) -> str:
    """The text with NUL and halves of surrogate pairs replaced, as LLM endpoints need it."""
    if not text.isascii():
        try:
            text.encode()  # a quick check for halves of pairs
        except UnicodeEncodeError:
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "\ufffd")

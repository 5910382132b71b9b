"""When a file says that a message was said."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

_KEYS = ("at", "timestamp", "created_at", "create_time")
_TIME = TypeAdapter(datetime)
_FIRST_YEAR = 1980
"""A smaller number is an offset into a recording, or a placeholder, rather than a Unix time."""


def time_of(message: dict[str, Any]) -> datetime | None:
    """From ISO 8601, in UTC if it has no offset, or from Unix seconds or milliseconds."""
    for key in _KEYS:
        if key in message:
            with suppress(ValidationError):  # the field stays in the message, whatever it holds
                at = _TIME.validate_python(message[key])
                if _FIRST_YEAR <= at.year < 9999:
                    return at if at.tzinfo else at.replace(tzinfo=UTC)
    return None

"""A tool call's arguments, for formats that hold them as an object."""

import json
from typing import Any


def parse_arguments(text: str) -> dict[str, Any] | None:
    """None unless the text is a JSON object that can be sent again. No text means no arguments."""
    try:
        value = json.loads(text.strip() or "{}", strict=False)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None

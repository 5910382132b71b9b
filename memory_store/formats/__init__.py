"""The messages of each provider. No other package looks inside a message."""

from typing import Any

Message = dict[str, Any]

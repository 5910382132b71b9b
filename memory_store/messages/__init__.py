"""Rules about single messages: what is accepted, what is sent, what it costs and how it is shortened."""

from typing import Any

Message = dict[str, Any]

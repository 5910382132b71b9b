"""Putting together the message that the upstream has answered with, from a whole body or from a stream."""

from contextlib import suppress
from typing import Any

from memory_store.codec import parse_quickly

_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
_WHOLE_ENDINGS = (None, "stop", "tool_calls", "function_call")
_FAILED_ENDINGS = ("error", "insufficient_system_resource")
_NOT_IN_PIECES = frozenset(["role", "id", "type", "format", "name"])
"""Text fields that some servers repeat in every chunk."""


class Reply:
    def __init__(self) -> None:
        self.prompt_tokens: int | None = None
        self.has_ended = False
        """The upstream has said that no more of the message follows."""
        self._message: dict[str, Any] = {}
        self._finish_reason: str | None = None
        self._has_failed = False

    def read_body(self, body: bytes) -> None:
        with suppress(*_MALFORMED):
            completion = parse_quickly(body)
            choice = completion["choices"][0]
            self._message, self.has_ended = dict(choice["message"]), True
            self._note(completion, choice)

    def read_line(self, line: bytes) -> bool:
        """Take in a line of an event stream. Returns whether it held the usage and nothing else."""
        if not line.startswith(b"data:") or not (data := line[5:].strip()):
            return False
        if data == b"[DONE]":
            self.has_ended = True
            return False
        try:
            chunk = parse_quickly(data)
            choices = chunk.get("choices")
            if choices:
                _merge(self._message, choices[0].get("delta") or {})
            self._note(chunk, choices[0] if choices else {})
        except _MALFORMED:
            self._has_failed = True  # a part of the message may be missing
            return False
        return not choices and bool(chunk.get("usage"))

    def _note(self, completion: dict[str, Any], choice: dict[str, Any]) -> None:
        if reason := choice.get("finish_reason"):
            self._finish_reason, self.has_ended = str(reason), True
        self._has_failed |= bool(completion.get("error")) or reason in _FAILED_ENDINGS
        if type(count := (completion.get("usage") or {}).get("prompt_tokens")) is int and 0 < count < 2**53:
            self.prompt_tokens = count

    @property
    def message(self) -> dict[str, Any] | None:
        """None if it broke off, or says nothing."""
        if self._has_failed or not self.has_ended:
            return None
        fields = {name: value for name, value in self._message.items() if value not in (None, "", [])}
        if fields.keys().isdisjoint(["content", "tool_calls", "function_call", "refusal", "audio"]):
            return None
        if calls := fields.get("tool_calls"):
            if self._finish_reason == "length":  # the arguments are not whole
                return None
            with suppress(*_MALFORMED):
                fields["tool_calls"] = [{k: v for k, v in call.items() if k != "index"} for call in calls]
        return {"role": "assistant", "content": None} | fields

    @property
    def metadata(self) -> dict[str, str] | None:
        """Marks a reply that the model did not finish, for example at its limit of tokens."""
        reason = self._finish_reason
        return None if reason is None or reason in _WHOLE_ENDINGS else {"finish_reason": reason}


def _merge(whole: dict[str, Any], delta: dict[str, Any]) -> None:
    """Texts are joined, and list items with the same `index` are merged, whatever the field."""
    for name, value in delta.items():
        if whole.get(name) in (None, ""):
            if not isinstance(value, list):
                whole[name] = value
                continue
            whole[name] = []
        held = whole[name]
        if isinstance(value, str) and name not in _NOT_IN_PIECES:
            whole[name] = held + value
        elif isinstance(value, dict):
            _merge(held, value)
        elif isinstance(value, list):
            for item in value:
                same = next((each for each in reversed(held) if _is_same_item(each, item)), None)
                if same is None:
                    held.append(item)
                else:
                    _merge(same, item)


def _is_same_item(held: Any, item: Any) -> bool:
    if not (isinstance(held, dict) and isinstance(item, dict)) or "index" not in item:
        return False
    # Some servers give every call the index 0, and tell them apart by their ids.
    differs = any(item.get(name) and held.get(name) and item[name] != held[name] for name in ("id", "type"))
    return held.get("index") == item["index"] and not differs

"""Reading a chat request: whose it is, and whether it is a turn of the chat or a side request."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from memory_store import InvalidInput
from memory_store.service import Parties, ServiceMemory, quotes_chat

_SYSTEM_ROLES = ("system", "developer")
_NO_IDS = (
    "name the chat with the header X-Session-Id, or its user with X-User-Id or the body's `user`. For Open "
    "WebUI, set ENABLE_FORWARD_USER_INFO_HEADERS=true. To use no memory, send X-Memory-Task with any value"
)
_TEMPORARY_CHAT = ("local:", "temporary:")
"""How Open WebUI's id begins for a chat that its user doesn't want kept."""


@dataclass(slots=True)
class ChatRequest:
    body: dict[str, Any]
    system: list[Any]
    """Its system messages, wherever they stand. They are for this call only."""
    talk: list[Any]
    parties: Parties
    is_marked_aside: bool

    @classmethod
    def of(cls, body: object, headers: Mapping[str, str]) -> "ChatRequest":
        if not isinstance(body, dict) or not isinstance(messages := body.get("messages"), list):
            raise InvalidInput("the body must be a JSON object with a list of `messages`")
        try:
            talk = [each for each in messages if each.get("role") not in _SYSTEM_ROLES]
        except AttributeError:
            raise InvalidInput("each of `messages` must be an object") from None
        system: list[Any] = messages[: len(messages) - len(talk)]
        if any(each.get("role") not in _SYSTEM_ROLES for each in system):
            system = [each for each in messages if each.get("role") in _SYSTEM_ROLES]
        user = body["user"] if isinstance(body.get("user"), str) else None
        speaker = _header(headers, "x-speaker-id")
        # Apps send these two by themselves, also for a group, which has no owner.
        implied = None if speaker else _header(headers, "x-openwebui-user-id") or user or None
        parties = Parties(
            _header(headers, "x-session-id") or _header(headers, "x-openwebui-chat-id"),
            _header(headers, "x-user-id") or implied,
            _header(headers, "x-agent-id"),
            speaker,
        )
        if speaker and (parties.user_id or not parties.session_id):
            raise InvalidInput("X-Speaker-Id needs the group's id in X-Session-Id, and no X-User-Id")
        is_marked = bool(_header(headers, "x-memory-task"))
        if not (is_marked or parties.session_id or parties.user_id):
            raise InvalidInput(_NO_IDS)
        is_temporary = headers.get("x-openwebui-chat-id", "").startswith(_TEMPORARY_CHAT)
        return cls(body, system, talk, parties, is_marked or is_temporary)

    @property
    def is_streamed(self) -> bool:
        return self.body.get("stream") is True

    async def is_aside(self, memory: ServiceMemory) -> bool:
        """Whether it asks for something about the chat, such as a title, and is no turn of it."""
        if self.is_marked_aside or not self.talk:
            return True
        # Only instructions follow the last reply. They may ask for a summary as well as for more of the chat.
        if self.talk[-1].get("role") == "assistant" and self.body["messages"][-1] is not self.talk[-1]:
            return True
        text = self.talk[0].get("content")
        if len(self.talk) > 1 or not isinstance(text, str):
            return False
        if not self.is_streamed and self._is_open_webui_task(text):
            return True
        return await quotes_chat(memory, self.parties, text, needs_reply=self.is_streamed)

    def _is_open_webui_task(self, text: str) -> bool:
        """By its default templates. Some tasks come before the chat's first message, and so quote nothing."""
        if text.startswith("### Task:"):  # so does a turn that has documents, which are in <context>
            return "<chat_history>" in text or "<context>" not in text
        chooses_tools = self.system and str(self.system[0].get("content")).startswith("Available Tools:")
        return bool(chooses_tools) and text.startswith(("Query:", "History:"))


def _header(headers: Mapping[str, str], name: str) -> str | None:
    """None also for a placeholder that the app did not fill in, which would be the same for every chat."""
    try:
        value = headers.get(name, "").encode("latin-1").decode().strip()
    except UnicodeDecodeError:
        raise InvalidInput(f"the header {name} must be UTF-8") from None
    return None if not value or (value.startswith("{{") and value.endswith("}}")) else value

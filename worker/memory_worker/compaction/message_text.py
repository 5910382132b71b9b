"""A message as summarizers read it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from memory_store.codec import printable
from memory_store.formats.openai_chat import calls_of, content_text
from memory_store.messages.stored import StoredMessage
from memory_store.notes.record import Note, Origin, Section, new_id
from memory_store.text import is_chinese

_CHINESE_ROLES = {"user": "用户", "assistant": "助手", "tool": "工具", "system": "系统"}


@dataclass(frozen=True, slots=True)
class MessageText:
    seq: int
    role: str
    name: str
    """The speaker's, if the message has one. For a tool result, the tool's."""
    at: datetime
    text: str
    calls: tuple[tuple[str, str], ...] = ()
    """The name and arguments of each tool call."""
    importance: float = 1.0

    @property
    def whole(self) -> str:
        """The text, then a line for each tool call."""
        return "\n".join(filter(None, [self.text, *(f"{name}({given})" for name, given in self.calls)]))

    def quoted(self, words: str) -> str:
        """Words of this message, behind their speaker."""
        if is_chinese(words):
            return f"{self.name or _CHINESE_ROLES[self.role]}：{words}"
        return f"{self.name or self.role}: {words}"

    def note(
        self, section: Section, text: str, weight: float, origin: Origin, topic: str | None = None
    ) -> Note:
        """A note that is drawn from this message alone."""
        return Note(
            id=new_id(),
            section=section,
            text=text,
            at=self.at,
            first=self.seq,
            last=self.seq,
            origin=origin,
            weight=round(weight * min(self.importance, 1.5), 2),
            topic=topic,
        )


def read(rows: Iterable[StoredMessage]) -> list[MessageText]:
    tools: dict[str, str] = {}
    found = []
    for row in rows:
        message = row.message
        calls = tuple(calls_of(message))
        tools |= {c["id"]: name for c, (name, _) in zip(message.get("tool_calls") or (), calls, strict=True)}
        role = "system" if message["role"] == "developer" else message["role"]
        name = message.get("name") or (tools.get(message["tool_call_id"]) if role == "tool" else None)
        name = " ".join(printable(name)[:64].split()) if isinstance(name, str) else ""
        found.append(MessageText(row.seq, role, name, row.said, content_text(message), calls, row.importance))
    return found

"""A message as summarizers read it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from memory_store.codec import printable
from memory_store.messages.entry import Row
from memory_store.messages.text import calls_of, content_text
from memory_store.notes.record import Note, Origin, Section, new_id

HAN = "\u3400-\u9fff"
_HAN, _KANA = re.compile(f"[{HAN}]"), re.compile("[\u3040-\u30ff]")
_LATIN = re.compile("[A-Za-z]")
_CHINESE_ROLES = {"user": "用户", "assistant": "助手", "tool": "工具", "system": "系统"}
_LONGEST_SENTENCE = 2000
_TITLE = r"(?<!\b[A-Z])(?<!\b[DMSJ][rst])(?<!\bMrs)(?<!\bNo)(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)"
_SENTENCE_END = re.compile(rf"\n|[。！？；][”」』）]?|(?:{_TITLE}\.|[!?])[\"”')]?(?=\s)|[!?;](?=[{HAN}])")
_LAST_GAP = re.compile(r".*[\s，、]", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Said:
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


def read(rows: Iterable[Row]) -> list[Said]:
    tools: dict[str, str] = {}
    found = []
    for row in rows:
        message = row.message
        calls = tuple(calls_of(message))
        tools |= {c["id"]: name for c, (name, _) in zip(message.get("tool_calls") or (), calls, strict=True)}
        role = "system" if message["role"] == "developer" else message["role"]
        name = message.get("name") or (tools.get(message["tool_call_id"]) if role == "tool" else None)
        name = " ".join(printable(name)[:64].split()) if isinstance(name, str) else ""
        found.append(Said(row.seq, role, name, row.said, content_text(message), calls, row.importance))
    return found


def sentences(text: str) -> Iterator[str]:
    """Each of bounded length, so that no pattern has long to run, whatever the text."""
    start = 0
    while start < len(text):
        limit = start + _LONGEST_SENTENCE
        found = _SENTENCE_END.search(text, start, limit)
        if not found and limit < len(text):
            found = _LAST_GAP.match(text, start, limit)
        end = found.end() if found else limit
        if sentence := " ".join(text[start:end].split()):
            yield sentence
        start = end


def is_chinese(text: str) -> bool:
    """Whether a fair part of it is. Identifiers and code take many letters in any language."""
    return len(_HAN.findall(text)) * 5 > len(_LATIN.findall(text)) and not _KANA.search(text)


def clip(text: str, length: int) -> str:
    """At most this many characters, fewer of Chinese, and never half of a word or number."""
    length = length * 2 // 5 if is_chinese(text[:length]) else length
    if len(text) <= length:
        return text
    end = length
    while end and text[end].isascii() and text[end - 1].isascii() and not text[end].isspace():
        end -= 1
    return text[: end or length].rstrip() + "…"

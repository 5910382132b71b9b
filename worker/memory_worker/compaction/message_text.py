"""A message as summarizers read it, which is without its secrets."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from memory_store.codec import loads
from memory_store.language.secrets import redact_answer, redact_secrets
from memory_store.messages.stored import StoredMessage
from memory_store.notes.record import Kind, Note, Origin, Section, new_id
from memory_store.session.transcript import REPLY_REACH, Transcript
from memory_store.text import is_chinese, unescaped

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
    call_seq: int = 0
    call_arguments: str = ""
    """With `call_seq`: the call that this result answers, if that was read too."""
    speaker_id: str | None = None
    """For a user's message in a group. `name` is then their label."""
    addressee: str | None = None
    """For any other message in a group: the id of the speaker who is answered."""

    @property
    def whole(self) -> str:
        """The text, then a line for each tool call."""
        return "\n".join(filter(None, [self.text, *(f"{name}({given})" for name, given in self.calls)]))

    def is_meant_for(self, said: "MessageText") -> bool:
        """False if it is a reply to another speaker of the group than that message's."""
        return self.addressee in (None, said.speaker_id)

    def quoted(self, words: str) -> str:
        """Words of this message, behind their speaker."""
        if is_chinese(words):
            return f"{self.name or _CHINESE_ROLES[self.role]}：{words}"
        return f"{self.name or self.role}: {words}"

    def note(
        self,
        section: Section,
        text: str,
        weight: float,
        origin: Origin,
        *,
        kind: Kind = "note",
        value: str | None = None,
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
            kind=kind,
            value=value,
            speaker_id=self.speaker_id,
            speaker=self.name if self.speaker_id else "",
        )


def read(rows: Iterable[StoredMessage]) -> list[MessageText]:
    tools: dict[str, str] = {}
    asked: dict[str, tuple[int, str] | None] = {}
    found = []
    for row in rows:
        content = row.content
        tools |= {call.id: call.name for call in content.calls}
        name = content.speaker or next((tools[each] for each in content.result_ids if each in tools), "")
        calls = tuple((call.name, redact_secrets(unescaped(call.arguments))) for call in content.calls)
        name = " ".join(name[:64].split())
        text = redact_secrets(unescaped(content.text) if content.role == "tool" else content.text)
        # Gemini's calls may have only their tool's name for an id. Of two such, neither is known to be meant.
        uses = Counter(call.id for call in content.calls)
        for call, (_, given) in zip(content.calls, calls, strict=True):
            asked[call.id] = (row.seq, given) if uses[call.id] == 1 else None
        answered = asked.get(content.result_ids[0]) if len(content.result_ids) == 1 else None
        said = MessageText(
            row.seq, content.role, name, row.said, text, calls, row.importance, *answered or ()
        )
        if row.speaker:
            who = loads(row.speaker)
            said = replace(said, speaker_id=who) if content.role == "user" else replace(said, addressee=who)
        found.append(said)
    return redact_answers(found)


async def read_reply_before(transcript: Transcript, seq: int, reach: int = REPLY_REACH) -> MessageText | None:
    row = await transcript.reply_before(seq, reach)
    return (await asyncio.to_thread(read, [row]))[0] if row else None


def redact_answers(messages: Sequence[MessageText], earlier: MessageText | None = None) -> list[MessageText]:
    """The messages less the secrets that the assistant asked for. `earlier` is its last one before them."""
    found, question = [], earlier.text if earlier else ""
    for said in messages:
        question = said.text if said.role == "assistant" else question
        answers = question and said.role == "user"
        found.append(replace(said, text=redact_answer(said.text, question)) if answers else said)
    return found

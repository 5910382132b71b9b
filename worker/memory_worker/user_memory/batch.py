"""The next stretch of a session to read for its owner's notes, with what came before it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from itertools import dropwhile

from memory_store import ranges, tokens
from memory_store.formats import ASSISTANT, CALL, RESULT, USER
from memory_store.messages.stored import StoredMessage
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.session_parts import (
    PartlyRead,
    StoredVoice,
)
from memory_worker.compaction.batches import LINE_TOKENS, piece_of
from memory_worker.compaction.message_text import MessageText, read, redact_answers
from memory_worker.compaction.voice import Turn, VoiceState, turns_of, without_our_blocks

ENCODING = "o200k_base"
"""A user's notes are counted alike for all of their sessions."""
_REPLY_TOKENS = 60
"""The end of a reply is enough to make sense of the user's answer to it."""
_MOST_STEPS = 200
"""Of a batch's tool calls and results, the newest so many are read for the account."""
_LOOK_BACK = 12
_PAGE = 200


@dataclass(frozen=True, slots=True)
class ProfileBatch:
    shown: list[MessageText]
    """What the summarizer reads."""
    earlier: MessageText | None
    voice: VoiceState
    """With `earlier`, as in its `Task`."""
    turns: list[Turn]
    """The whole messages and tool steps, for the account."""
    asked_at: int
    """The seq of the last user message before the batch, if that is near."""
    through: int
    part: PartlyRead | None = None
    """The session's next `profiled_part`, if the batch ends inside a message."""

    @property
    def voice_after(self) -> VoiceState:
        return self.turns[-1].voice if self.turns else self.voice


def stored_voice(voice: VoiceState, through: int, version: int) -> StoredVoice:
    """A session's `profiled_voice`."""
    return StoredVoice(
        through, version, voice.playing, voice.awaited, voice.borrowed, voice.speakers, voice.players
    )


async def next_profile_batch(transcript: Transcript, limit: int, erasures: int) -> ProfileBatch:
    """What the user and the assistant said next; or, of a message that is larger, the next piece."""
    doc = transcript.doc
    rows: list[StoredMessage] = []
    steps: deque[StoredMessage] = deque(maxlen=_MOST_STEPS)
    through, total = transcript.last, 0
    async for row in _shared(transcript, doc.user_memory.profiled + 1, transcript.last):
        if row.kind in (USER, ASSISTANT):
            total += LINE_TOKENS + (row.tokens if row.kind == USER else min(row.tokens, _REPLY_TOKENS))
            if rows and total > limit:
                through = row.seq - 1
                break
            rows.append(row)
        elif row.kind in (CALL, RESULT):
            steps.append(row)
    before = [
        row
        async for row in _shared(
            transcript, max(doc.user_memory.profiled - _LOOK_BACK, 1), doc.user_memory.profiled
        )
    ]
    voice = await _voice(transcript)

    def build() -> ProfileBatch:
        # A call may have been read before its result came.
        last_step = [*dropwhile(lambda row: row.kind == RESULT, reversed(before))][:1]
        waiting = [
            row for row in before if last_step and last_step[0].kind == CALL and row.seq >= last_step[0].seq
        ]
        whole = read(sorted([*waiting, *rows, *steps], key=lambda row: row.seq))
        earlier = next(iter(read(row for row in before[-1:] if row.kind == ASSISTANT)), None)
        whole = list(redact_answers(whole, *filter(None, [earlier])))
        asked_at = max((row.seq for row in before if row.kind == USER), default=0)
        turns = turns_of(whole, voice, earlier)
        # No note rests on the last reply, so regenerating it voids none.
        last_asked = max((row.seq for row in rows if row.kind == USER), default=0)
        talk = {row.seq for row in rows if row.seq <= last_asked}
        shown = [_shortened(without_our_blocks(said)) for said in whole if said.seq in talk]
        batch = ProfileBatch(shown, earlier, voice, turns, asked_at, through)
        if len(shown) != 1 or rows[0].tokens <= limit:
            return batch
        # An erasure may have taken the notes from the earlier pieces, so it starts the message again.
        said, part = shown[0], doc.user_memory.profiled_part
        start = part.characters if part and (part.seq, part.erasures) == (rows[0].seq, erasures) else 0
        piece = replace(said, text=piece_of(said.text[start:], limit, ENCODING))
        batch = replace(batch, shown=[piece])
        if (
            start and batch.voice_after.borrowed
        ):  # the words that introduced a pasted text were in another piece
            batch = replace(batch, earlier=None, voice=replace(voice, awaited=True))
        if (end := start + len(piece.text)) < len(said.text):
            return replace(batch, turns=[], through=said.seq - 1, part=PartlyRead(rows[0].seq, erasures, end))
        return batch

    return await asyncio.to_thread(build)


async def _shared(transcript: Transcript, first: int, last: int) -> AsyncIterator[StoredMessage]:
    """The messages of a seq range, less the private ones."""
    for span in ranges.subtract((first, last), transcript.doc.user_memory.private):
        async for row in transcript.scan(*span):
            yield row


def _shortened(said: MessageText) -> MessageText:
    return (
        said if said.role == "user" else replace(said, text=tokens.tail(said.text, _REPLY_TOKENS, ENCODING))
    )


async def _voice(transcript: Transcript) -> VoiceState:
    """As the last batch left it. After an erasure it is worked out again, from the first message."""
    doc = transcript.doc
    stored = doc.user_memory.profiled_voice
    if stored and (stored.seq, stored.version) == (doc.user_memory.profiled, doc.version):
        return VoiceState(stored.playing, stored.awaited, stored.borrowed, stored.speakers, stored.players)
    voice, earlier = VoiceState(), None
    for first in range(1, doc.user_memory.profiled + 1, _PAGE):
        scanned = transcript.scan(first, min(first + _PAGE - 1, doc.user_memory.profiled))
        if rows := [row async for row in scanned if row.kind in (USER, ASSISTANT)]:
            *_, last = await asyncio.to_thread(turns_of, read(rows), voice, earlier)
            voice, earlier = last.voice, last.said
    return voice

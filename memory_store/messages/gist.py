"""What stays the same in a message when an app stores it in its own way and sends it again."""

import re
from hashlib import blake2b
from zlib import crc32

from msgspec import Struct

from memory_store.codec import encode, printable
from memory_store.formats import ASSISTANT, CALL, RESULT, USER, Message, is_simple, kind_of, read
from memory_store.formats.parts import Media, Reasoning, Text, words
from memory_store.messages.reasoning import without_think_tags

OTHER = "o"
"""The kind of a model's message that has no words and no call, such as a reasoning item."""

CUT_MARK = re.compile(r"\[[^\]]{0,80}\]|\([^)]{0,80}\)|\.{3}|…")
_CUT_END = re.compile(rf"(?:{CUT_MARK.pattern})\Z")
SHORT = 20
"""Characters below which a text may be part of another by chance."""


class Gist(Struct, frozen=True, gc=False):
    kind: str
    text: str
    """Its words without reasoning. For a call, the tools' names and arguments."""
    detail: str = ""
    """The ids of its calls or results, or else checksums of its media."""

    @property
    def is_step(self) -> bool:
        """Whether it is something between a question and its answer, which many apps don't keep."""
        return self.kind not in (USER, ASSISTANT)

    @property
    def looks_trimmed(self) -> bool:
        return bool(_CUT_END.search(self.text[-100:]))

    def fingerprint(self, salt: str) -> int:
        """A 40-bit hash, by which the message is known after its text is gone."""
        text = "".join(self.text.split())
        data = encode([salt, self.kind, text, self.detail])[0]
        return int.from_bytes(blake2b(data, digest_size=5).digest())

    def is_like(self, stored: "Gist") -> bool:
        """Whether this may be the stored message: trimmed, or with or without a template around it."""
        if self == stored:
            return True
        if self.kind != stored.kind or (self.detail != stored.detail and self.detail and stored.detail):
            return False
        if self.is_step:
            return True
        ours, theirs = " ".join(stored.text.split()), " ".join(self.text.split())
        if len(theirs) >= len(ours):
            return holds(theirs, ours)
        pieces = CUT_MARK.split(theirs)
        return holds(ours, theirs) or (len(pieces) > 1 and all(piece.strip() in ours for piece in pieces))


def holds(whole: str, part: str) -> bool:
    """A short part must stand as whole words: "step 1" is not in "step 10"."""
    if len(part) >= SHORT or not part or part not in whole:
        return whole == part or (bool(part) and part in whole)
    return bool(re.search(rf"(?<![A-Za-z0-9]){re.escape(part)}(?![A-Za-z0-9])", whole))


def gist_of(message: Message) -> Gist:
    """The gist of a valid message."""
    if is_simple(message):
        kind, text, detail = kind_of(message), message["content"], ""
    else:
        kind, text, detail = _taken_apart(message)
    text = printable(without_think_tags(text) if kind == ASSISTANT else text).strip()
    return Gist(kind, text, detail)


def _taken_apart(message: Message) -> tuple[str, str, str]:
    kind, turn = kind_of(message), read(message)
    if kind == CALL:
        # Apps parse the arguments and write them again, with other spaces.
        calls = "".join(call.name + "".join(call.arguments_text.split()) for call in turn.calls)
        return kind, calls, ",".join(call.id or call.name for call in turn.calls)
    if kind == RESULT:
        return kind, words(turn.parts), ",".join(result.id or result.name for result in turn.results)
    text = words([part for part in turn.parts if isinstance(part, Text)])
    media = [part.url or part.data or part.name for part in turn.parts if isinstance(part, Media)]
    if kind == ASSISTANT and turn.parts and not (text or media):
        return OTHER, words([part for part in turn.parts if not isinstance(part, Reasoning)]), ""
    return kind, text, ",".join(f"{crc32(each.encode(errors='replace')):x}" for each in media)

"""Which of Claude's thinking may be sent again.

A thinking block is valid only behind the very system text, tools and messages that it was made behind.
Anthropic refuses a request with one that isn't, and takes any request with thinking left out. So a
client remembers a fingerprint of each request that it hands out, and sends the thinking of a reply only
while what stands before that reply still has that fingerprint.
"""

from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from memory_store.context.window import Window
from memory_store.formats import Message
from memory_store.formats.anthropic_request import signature_of, thinking_in

_REMEMBERED = 20_000
_AMBIGUOUS = 0
"""In place of a fingerprint: requests that differ were handed out, and a reply may be to any of them."""


class Request(NamedTuple):
    """What decides whether two requests start alike."""

    session: str
    form: str
    head: Hashable
    """All that stands ahead of the window, and the tools."""
    window: Window
    recalled: str
    recalled_at: int
    is_transcript: bool
    """It has all of the session's messages and nothing else, as a caller with no store would send it."""

    def key(self, end: int) -> Hashable:
        return self.session, self.form, self.window.seqs[end - 1] if end else 0

    def fingerprint(self, end: int, thinking: int) -> int:
        """Of the request up to a line of the window, with so many messages' thinking kept in it."""
        window = self.window
        recalled = (self.recalled, self.recalled_at) if self.recalled and end > self.recalled_at else None
        lines = (tuple(window.seqs[:end]), tuple(window.costs[:end]), window.marks[:end])
        return hash((self.head, recalled, lines, thinking))


class RequestLog:
    """What one client knows of the requests behind the replies in its sessions. The oldest is forgotten."""

    def __init__(self) -> None:
        self._sent: OrderedDict[Hashable, int] = OrderedDict()
        """Fingerprints, by session, form and the seq that the request ended on."""
        self._altered: OrderedDict[Hashable, int] = OrderedDict()
        """Sessions of which a request was more or less than the transcript."""
        self._from_transcript: OrderedDict[Hashable, int] = OrderedDict()
        """Hashes of the signatures that this client appended to other sessions than those."""

    def appended(self, session: str, messages: Iterable[Message]) -> None:
        """Replies that the caller got without asking for a context are taken to follow the transcript."""
        if session not in self._altered:
            for message in messages:
                for block in thinking_in(message):
                    _remember(self._from_transcript, hash(signature_of(block)))

    def stale(self, request: Request, is_final: bool = True) -> list[Message]:
        """The thinking that must be left out of the request, which is then remembered.

        Without `is_final`, the request will have changed by the time that its reply is sent back.
        """
        window = request.window
        stale: list[Message] = []
        kept = 0
        for index, message in () if window.is_plain_chat else enumerate(window.messages):
            if message.get("role") == "assistant" and (found := thinking_in(message)):
                if self._is_valid(request, index, found[0], kept, bool(stale)):
                    kept += 1
                else:
                    stale += found
        end = len(window.seqs)
        key, fingerprint = request.key(end), request.fingerprint(end, kept)
        is_sole = is_final and self._sent.get(key, fingerprint) == fingerprint
        _remember(self._sent, key, fingerprint if is_sole else _AMBIGUOUS)
        if stale or not (request.is_transcript and is_final) or _any_shortened(window.marks):
            _remember(self._altered, request.session)
        return stale

    def _is_valid(self, request: Request, index: int, block: Message, kept: int, after_stale: bool) -> bool:
        known = self._sent.get(request.key(index))
        if known is not None:
            return known == request.fingerprint(index, kept)
        seqs = request.window.seqs
        return (
            request.is_transcript
            and not (after_stale or _any_shortened(request.window.marks[:index]))
            and hash(signature_of(block)) in self._from_transcript
            and max(seqs[: index + 1]) == seqs[index]  # no late result has moved ahead of it
        )


def _any_shortened(marks: str) -> bool:
    return marks != marks.lower()


def _remember(known: OrderedDict[Hashable, int], key: Hashable, value: int = 0) -> None:
    known[key] = value
    known.move_to_end(key)
    if len(known) > _REMEMBERED:
        known.popitem(last=False)

"""Which of Claude's thinking may be sent again.

A thinking block is valid only behind the very system text, tools and messages that it was made behind.
Anthropic refuses a request with one that isn't, and takes any request with thinking left out. So a
client remembers a fingerprint of the last request that it handed out for a session, and stores it with
the reply. Any client then sends the thinking for as long as its own request starts with that one.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from zlib import crc32

import orjson

from memory_store.context.window import Window
from memory_store.formats import Message
from memory_store.formats.anthropic_request import signature_of, thinking_in

_REMEMBERED = 20_000
_AMBIGUOUS = -1
"""In place of a fingerprint: requests that differ were handed out, and a reply may be to any of them."""


class Basis(NamedTuple):
    """What is known of the requests that thinking was made behind. Redis has it in a session's state."""

    requests: str = ""
    """Behind the newest thinking, as JSON: for each form, the first three fields of a `_Sent`."""
    from_transcript: int = 0
    """How many messages' thinking was made behind the whole transcript and nothing else."""


class Request(NamedTuple):
    """What decides whether two requests start alike."""

    session: str
    form: str
    head: object
    """As JSON values: all that stands ahead of the window, and the tools."""
    window: Window
    recalled: str
    recalled_at: int
    is_transcript: bool
    """It has all of the session's messages and nothing else, as a caller with no store would send it."""

    def fingerprint(self, end: int) -> int:
        """Of the request up to a line of the window."""
        window = self.window
        recalled = (self.recalled, self.recalled_at) if self.recalled and end > self.recalled_at else None
        parts = (self.head, recalled, window.seqs[:end], window.costs[:end], window.marks[:end])
        try:
            return crc32(orjson.dumps(parts))
        except TypeError:  # an integer past 64 bits
            return crc32(ascii(parts).encode())


_Sent = tuple[int, int, int, int]
"""A request: its count of lines, its fingerprint, the first line to keep its thinking, and its last seq."""


@dataclass(slots=True)
class _Session:
    sent: dict[str, _Sent] = field(default_factory=dict)
    """The last request in each form."""
    is_altered: bool = False
    """A request was more or less than the transcript."""
    from_transcript: set[int] = field(default_factory=set)
    """Hashes of the signatures that were appended until then, for when Redis has lost its count."""


class RequestLog:
    """The requests that one client handed out. The session that was used longest ago is forgotten."""

    def __init__(self) -> None:
        self._sessions: OrderedDict[str, _Session] = OrderedDict()

    def _session(self, key: str) -> _Session:
        if session := self._sessions.get(key):
            self._sessions.move_to_end(key)
            return session
        if len(self._sessions) >= _REMEMBERED:
            self._sessions.popitem(last=False)
        session = self._sessions[key] = _Session()
        return session

    def basis(self, key: str, messages: Iterable[Message], is_rewritten: bool) -> Basis:
        """What to store with messages that are being appended.

        Replies that the caller got without asking for a context are taken to follow the transcript,
        unless what is stored `is_rewritten`.
        """
        thoughts = [found[0] for found in map(thinking_in, messages) if found]
        if not thoughts:
            return Basis()
        session = self._session(key)
        requests = orjson.dumps({form: sent[:3] for form, sent in session.sent.items()}).decode()
        if session.is_altered or is_rewritten:
            return Basis(requests)
        session.from_transcript.update(hash(signature_of(block)) for block in thoughts)
        return Basis(requests, len(thoughts))

    def first_valid(self, request: Request, basis: Basis, is_final: bool = True) -> int:
        """The line ahead of which thinking must be left out of the request, which is then remembered.

        It is 0 if nothing must. Without `is_final`, the request will have changed by the time that its
        reply is sent back.
        """
        window, session = request.window, self._session(request.session)
        end = len(window.seqs)
        is_transcript = request.is_transcript and window.marks == window.marks.lower()
        since = 0
        if window.may_have_thinking and next(thinking_from(window, 0), None):
            known = _known_from(request, basis)
            if known is None:
                known = 0 if is_transcript and _follows_transcript(window, basis, session) else end
            since = known
        sent = (end, request.fingerprint(end), since, window.seqs[-1] if end else 0)
        before = session.sent.get(request.form, sent)
        if not is_final or (before[3] == sent[3] and before != sent):
            sent = (end, _AMBIGUOUS, since, sent[3])
        session.sent[request.form] = sent
        if since or not (is_transcript and is_final):
            session.is_altered = True
        return since


def thinking_from(window: Window, start: int) -> Iterator[Message]:
    """The first block of thinking in each message that has one, from a line on."""
    for message in window.messages[start:]:
        if found := thinking_in(message):
            yield found[0]


def _known_from(request: Request, basis: Basis) -> int | None:
    """If the request goes on from the one behind the newest thinking, the line from which that kept any."""
    try:
        end, fingerprint, since = map(int, orjson.loads(basis.requests)[request.form])
    except (ValueError, LookupError, TypeError):
        return None
    window = request.window
    is_newest = end < len(window.seqs) and not next(thinking_from(window, end + 1), None)
    return since if is_newest and fingerprint == request.fingerprint(end) else None


def _follows_transcript(window: Window, basis: Basis, session: _Session) -> bool:
    if window.seqs != sorted(window.seqs):  # a late result has moved, or one is missing
        return False
    thoughts = list(thinking_from(window, 0))
    return len(thoughts) == basis.from_transcript or all(
        hash(signature_of(block)) in session.from_transcript for block in thoughts
    )

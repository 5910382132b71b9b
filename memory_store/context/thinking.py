"""Which of Claude's thinking may be sent again.

Anthropic rejects a thinking block if the system text, the tools or any message before it has changed, and
accepts any request with the thinking left out. So a client remembers a fingerprint of the last request that
it handed out for a session, and stores it with the reply. Any client then sends the thinking for as long as
its own request starts with that one.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from zlib import crc32

import orjson
from msgspec import Struct

from memory_store.codec import encode
from memory_store.context.window import Window
from memory_store.formats import ASSISTANT, CALL, NO_THINKING, Message, signature_of, thinking_in
from memory_store.tokens import count_again

_REMEMBERED = 20_000
_NONE = range(0)


class Basis(Struct, frozen=True):
    """What is known of the requests that a session's thinking answered. It is in the session's state."""

    requests: str = ""
    """The request that the newest thinking answered, as JSON: for each form, a `_Known`."""
    from_transcript: int = 0
    """How many messages have thinking that answered the whole transcript and nothing else."""


class Request(Struct, frozen=True):
    """What decides whether two requests start alike."""

    session: str
    form: str
    head: int
    """The `checksum` of all that stands ahead of the window, and the tools."""
    window: Window
    recalled: str
    recalled_at: int
    is_transcript: bool
    """It has all of the session's messages and nothing else, as a caller with no store would send it."""
    encoding: str
    room: int
    """Tokens that the budget leaves for thinking."""

    def thinking_tokens(self, stale: range) -> int:
        """Of the thinking outside the stale lines. Its signatures are not counted."""
        total = 0
        for index, kind in enumerate(self.window.kinds):
            if kind in (ASSISTANT, CALL) and index not in stale:
                for block in thinking_in(self.window.messages[index]):
                    text = block.get("thinking")
                    total += count_again(text, self.encoding) if type(text) is str else 0
        return total

    def fingerprint(self, end: int) -> int:
        """Of the request up to a line of the window."""
        window = self.window
        recalled = (self.recalled, self.recalled_at) if self.recalled and end > self.recalled_at else None
        seqs = window.seqs[:end]
        shortened = sorted(window.shortened.intersection(seqs)) if window.shortened else ()
        return checksum((self.head, recalled, seqs, window.costs[:end], window.kinds[:end], shortened))


def checksum(value: object) -> int:
    return crc32(encode(value)[0])


_Known = tuple[int, int, int, int]
"""A request: its count of lines, its fingerprint, and the start and stop of its stale lines."""


@dataclass(slots=True)
class _Session:
    sent: dict[str, tuple[int, _Known | None]] = field(default_factory=dict)
    """In each form, the last request and the seq that it ended on.

    If two different requests ended there, say one with a recall and one without, the reply may answer either.
    The request that earlier thinking answered is then stored again. So that thinking is still sent, and the
    reply's own is not.
    """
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
        requests = orjson.dumps({form: known for form, (_, known) in session.sent.items()}).decode()
        if session.is_altered or is_rewritten:
            return Basis(requests)
        session.from_transcript.update(hash(signature_of(block)) for block in thoughts)
        return Basis(requests, len(thoughts))

    def stale_lines(self, request: Request, basis: Basis, is_final: bool = True) -> tuple[range, int]:
        """The lines whose thinking must be left out, and the tokens of the thinking that stays.

        Thinking never takes a message's room: if it doesn't fit, all of it goes. The request is remembered.

        Without `is_final`, the request will have changed by the time that its reply is sent back.
        """
        window, session = request.window, self._session(request.session)
        end = len(window.seqs)
        stale, earlier, tokens = _NONE, None, 0
        if not window.flags & NO_THINKING:
            earlier = _earlier(request, basis)
            stale = _stale_after(earlier, window) if earlier else _stale_now(request, basis, session)
            tokens = request.thinking_tokens(stale) if len(stale) < end else 0
            if tokens > max(request.room, 0):
                stale, tokens = range(end), 0
        last = window.seqs[-1] if end else 0
        sent = (last, (end, request.fingerprint(end), stale.start, stale.stop))
        before = session.sent.get(request.form, sent)
        is_sole = is_final and (before[0] != last or before == sent)
        session.sent[request.form] = sent if is_sole else (last, earlier)
        if stale or not (request.is_transcript and is_final) or window.shortened:
            session.is_altered = True
        return stale, tokens


def thinking_from(window: Window, start: int) -> Iterator[tuple[int, Message]]:
    """Each line that has thinking, from one on, and its first block."""
    for index, kind in enumerate(window.kinds[start:], start):
        if kind in (ASSISTANT, CALL) and (found := thinking_in(window.messages[index])):
            yield index, found[0]


def _earlier(request: Request, basis: Basis) -> _Known | None:
    """The request that was stored with the newest thinking, if this request starts with it."""
    try:
        end, fingerprint, start, stop = map(int, orjson.loads(basis.requests)[request.form])
    except (ValueError, LookupError, TypeError):
        return None
    goes_on = end < len(request.window.seqs) and fingerprint == request.fingerprint(end)
    return (end, fingerprint, start, stop) if goes_on else None


def _stale_after(earlier: _Known, window: Window) -> range:
    """What was stale in the earlier request, and any thinking that came later than its reply."""
    end, _, start, stop = earlier
    if later := next(thinking_from(window, end + 1), None):
        return range(start if start < stop else later[0], len(window.seqs))
    return range(start, stop)


def _stale_now(request: Request, basis: Basis, session: _Session) -> range:
    """From the first thinking that isn't known to follow the transcript, as it stands in this request."""
    window = request.window
    end = len(window.seqs)
    if not request.is_transcript:
        return range(end) if next(thinking_from(window, 0), None) else _NONE
    thoughts = list(thinking_from(window, 0))
    shortened = next((index for index, seq in enumerate(window.seqs) if seq in window.shortened), end)
    highest = list(accumulate(window.seqs, max))  # above a line's own if a late result has moved ahead of it
    for index, block in thoughts:
        is_known = (
            len(thoughts) == basis.from_transcript or hash(signature_of(block)) in session.from_transcript
        )
        if not is_known or index > shortened or highest[index] > window.seqs[index]:
            return range(index, end)
    return _NONE

"""What is kept of an erased message, so that it is known when an app resends it in another form.

The hashes of its parts have one byte each. They can tell against a guess, but can't give the text away.
"""

from hashlib import blake2b
from typing import NamedTuple, Self

from memory_store.messages.gist import CUT_MARK, Gist

_LENGTHS = (6, 12, 24, 48, 96, 192)
"""In bytes, of the starts and the ends of a text that are hashed."""
_LONGEST_TEMPLATE = 100_000


class Trace(NamedTuple):
    """Sizes and lengths are those of the text in UTF-8, without white space."""

    kind: str
    fingerprint: int
    size: int
    text: bytes
    """A hash of two bytes, which unlike the fingerprint leaves out media and ids."""
    starts: bytes
    ends: bytes

    @classmethod
    def of(cls, gist: Gist, salt: str) -> Self:
        text = packed(gist.text)
        return cls(gist.kind, gist.fingerprint(salt), len(text), _hash(text, 2), _starts(text), _ends(text))

    def place_in(self, text: bytes) -> int | None:
        """Where the whole of the erased text stands in a packed one, if it does."""
        if not self.starts:  # so short a text may be there by chance
            return None
        for place in range(min(len(text) - self.size, _LONGEST_TEMPLATE) + 1):
            if _hash(text[place : place + _LENGTHS[0]])[0] == self.starts[0]:
                part = text[place : place + self.size]
                if (_starts(part), _ends(part), _hash(part, 2)) == (self.starts, self.ends, self.text):
                    return place
        return None


class Remnant(NamedTuple):
    """A message, taken as what an app may have left of a longer one."""

    kind: str
    size: int
    starts: bytes
    ends: bytes

    @classmethod
    def of(cls, gist: Gist) -> Self:
        """Its longest hashes are left out, since they may take in a cut mark of an unknown form."""
        pieces = [*filter(None, map(packed, CUT_MARK.split(gist.text)))] or [b""]
        first, last = pieces[0], pieces[-1]
        starts = _starts(first[: max(len(first) * 2 // 3, _LENGTHS[0])])
        ends = _ends(last[-max(len(last) * 2 // 3, _LENGTHS[0]) :])
        return cls(gist.kind, sum(map(len, pieces)), starts, ends)

    def evidence(self, trace: Trace) -> int:
        """How many hashes say that it is the start or the end of the erased message. 0 if it is neither."""
        if self.kind != trace.kind or self.size >= trace.size:
            return 0
        sides = (self.starts, trace.starts), (self.ends, trace.ends)
        return sum(len(ours) for ours, theirs in sides if theirs.startswith(ours))


def packed(text: str) -> bytes:
    return "".join(text.split()).encode(errors="replace")


def _hash(data: bytes, size: int = 1) -> bytes:
    return blake2b(data, digest_size=size).digest()


def _starts(text: bytes) -> bytes:
    return b"".join(_hash(text[:length]) for length in _LENGTHS if length <= len(text))


def _ends(text: bytes) -> bytes:
    return b"".join(_hash(text[-length:]) for length in _LENGTHS if length <= len(text))

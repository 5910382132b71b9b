"""The header: the pins and rendered notes that Redis holds beside a session's window."""

from types import MappingProxyType
from zlib import crc32

import orjson
from msgspec import Struct

from memory_store.codec import dumps, printable
from memory_store.context.system_message import NO_NOTES, Pins, RenderedNotes
from memory_store.ranges import Merged
from memory_store.tokens import count


class ContextHeader(Struct, frozen=True):
    pins: Pins = MappingProxyType({})
    memory: RenderedNotes = NO_NOTES
    through: int = 0
    """The last seq that memory stands for."""
    erased: str = "[]"
    """Seq ranges that hold no message, as JSON: only coverage needs them parsed."""
    forgotten: int = 0
    """Changes when something is forgotten in the session, so that no process goes on recalling it."""
    checksum: int = 0
    """Of the bytes that it was decoded from."""

    def encode(self, encoding: str) -> bytes:
        pins = [(dumps(name)[1:-1], text and printable(text)) for name, text in self.pins.items()]
        return orjson.dumps([encoding, pins, *self.memory, self.through, self.erased, self.forgotten])

    @classmethod
    def decode(cls, raw: bytes, encoding: str) -> "ContextHeader":
        counted_in, pins, text, tokens, ranks, through, erased, *later = orjson.loads(raw)
        if counted_in != encoding:
            tokens = count(text, encoding)
        forgotten = later[0] if later else 0  # formats 1 and 2 lack it
        return cls(dict(pins), RenderedNotes(text, tokens, ranks), through, erased, forgotten, crc32(raw))

    def erased_ranges(self) -> Merged:
        erased: Merged = orjson.loads(self.erased)
        return erased

"""A range of one session's messages, ready to be searched. Workers build it, and readers load it."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from memory_store.errors import Damaged
from memory_store.formats import RESULT, SYSTEM
from memory_store.language.dates import tells_time
from memory_store.language.near_words import distinct_words, joined
from memory_store.language.secrets import masked
from memory_store.language.terms import hashes, name_term, possible_names, terms_of
from memory_store.messages.stored import StoredMessage
from memory_store.search.passages import line, searchable, secrets_of, speaker_of, split
from memory_store.search.traits import TRAITS, Said, asks, traits_of
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.segments import ANALYSIS, Content, SegmentInfo, erased_within
from memory_store.tokens import count

Floats = NDArray[np.float32]
Table = NDArray[Any]

PASSAGE = np.dtype(
    [
        ("seq", "<i8"),
        ("at", "<i8"),  # milliseconds since 1970
        ("day", "<i4"),  # ordinal, in the speaker's time zone
        ("start", "<i4"),  # with `end`: its characters in the message's text
        ("end", "<i4"),
        ("speaker", "<u4"),  # `name_term` of the speaker's name
        ("terms", "<u2"),
        ("bytes", "<u2"),  # with `tokens`: the size of its line
        ("tokens", "<u2"),
        ("whole", "?"),
        ("asks", "?"),
        ("tells_time", "?"),
    ]
)
"""Renewing a segment reads its old passages with this layout, to keep their vectors."""

_EMBEDDED = 20_000
"""Characters of one message that get vectors. The rest of a huge tool result is found by keywords."""
_MOST_BYTES = 14_500_000
"""The most for one message's segment. With vectors and words, it stays below MongoDB's document limit."""


class DamagedSegment(Damaged):
    def __init__(self, info: SegmentInfo) -> None:
        super().__init__("a search index in MongoDB is damaged")
        self.info = info


@dataclass(slots=True)
class Segment:
    info: SegmentInfo
    encoding: str
    passages: Table
    terms: NDArray[np.uint32]
    """Those of each passage in turn."""
    lines: bytes
    traits: bytes
    """A table of `TRAITS`, with a row for each passage."""
    words: bytes
    """The distinct words of the lines, among which a misspelled one is looked up."""
    vectors: Floats | None = None
    """Unit vectors, for the passages that are `embeddable`."""

    @classmethod
    def build(
        cls,
        doc: SessionDoc,
        span: tuple[int, int],
        rows: Sequence[StoredMessage],
        skip: Collection[str],
        encoding: str,
        question: str = "",
    ) -> Self:
        """Index the rows of a seq range. Lines, which are what a model is shown, hold no secrets.

        `skip` has the JSON of the session's stored instructions, and `question` is the assistant's last
        message before the range.
        """
        table: list[tuple[int, ...]] = []
        terms: list[int] = []
        lines: list[bytes] = []
        shown: list[Said] = []
        for row in rows:
            content = row.content
            text = "" if row.kind == SYSTEM and row.json in skip else searchable(content)
            question = content.text if content.role == "assistant" else question
            if not text.strip():
                continue
            secrets = secrets_of(content, question)
            said, speaker = row.said, speaker_of(content)
            when = int(said.timestamp() * 1000), said.toordinal()
            name = 0 if row.kind == RESULT else name_term(content.speaker)
            spans = list(split(text))
            whole = len(spans) == 1
            pieces = [text[start:end] for start, end in spans]
            redacted = [masked(text, secrets, start, end) for start, end in spans]
            starts = [None] if whole else [start for start, _ in spans]
            quoted = [line(row.seq, speaker, *each) for each in zip(redacted, starts, strict=True)]
            shown += (Said(content.role, speaker, *each) for each in zip(redacted, starts, strict=True))
            raw = [each.encode() for each in quoted]
            fixed = (PASSAGE.itemsize + TRAITS.itemsize) * len(raw)
            found = _terms_within(pieces, _MOST_BYTES - sum(map(len, raw)) - fixed)
            for index, piece in enumerate(pieces):
                sizes = len(found[index]), len(raw[index]), count(quoted[index], encoding)
                table.append(
                    (row.seq, *when, *spans[index], name, *sizes, whole, asks(piece), tells_time(piece))
                )
                terms += found[index]
            lines += raw
        info = SegmentInfo(
            _new_name(doc.key),
            doc.key,
            doc.generation,
            *span,
            erased_within(doc.erasure.erased, *span),
            len(table),
        )
        info = info._replace(analysis=ANALYSIS)
        tables = np.array(table, PASSAGE), np.array(terms, "<u4")
        words = distinct_words(each.text for each in shown)
        return cls(info, encoding, *tables, b"".join(lines), traits_of(shown), words)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Join adjacent segments. Vectors are kept if they all come from one model."""
        first, infos = parts[0], [part.info for part in parts]
        passages = np.concatenate([part.passages for part in parts])
        vectors = [part.vectors for part in parts if part.vectors is not None]
        alike = len({info.model for info in infos}) == 1 and len({v.shape[1] for v in vectors}) <= 1
        info = first.info._replace(
            name=_new_name(first.info.session),
            last=infos[-1].last,
            erased=sum(info.erased for info in infos),
            size=len(passages),
            model=first.info.model if alike else "",
            analysis=min(ANALYSIS, *(info.analysis for info in infos)),
            draft_model="",
        )
        terms, lines = np.concatenate([part.terms for part in parts]), b"".join(part.lines for part in parts)
        traits = b"".join(part.traits for part in parts)
        return cls(
            info,
            first.encoding,
            passages,
            terms,
            lines,
            traits,
            joined(part.words for part in parts),
            np.vstack(vectors) if alike and vectors else None,
        )

    @classmethod
    def decode(cls, info: SegmentInfo, content: Content) -> Self:
        try:
            passages, terms = np.frombuffer(content.passages, PASSAGE), np.frombuffer(content.terms, "<u4")
            if (passages["terms"].sum(), passages["bytes"].sum()) != (len(terms), len(content.lines)):
                raise ValueError
            if info.analysis == ANALYSIS and len(content.traits) != len(passages) * TRAITS.itemsize:
                raise ValueError
            segment = cls(
                info, content.encoding, passages, terms, content.lines, content.traits, content.words
            )
            segment.vectors = segment.unpack(content.vectors)
        except (ValueError, TypeError):
            raise DamagedSegment(info) from None
        return segment

    def unpack(self, packed: bytes) -> Floats | None:
        if not packed:
            return None
        return (
            np.frombuffer(packed, "<f2").astype(np.float32).reshape(int(embeddable(self.passages).sum()), -1)
        )

    def encode(self) -> Content:
        vectors = b"" if self.vectors is None else pack(self.vectors)
        tables = self.passages.tobytes(), self.terms.tobytes()
        return Content(self.encoding, *tables, self.lines, vectors, self.traits, self.words)

    @property
    def nbytes(self) -> int:
        vectors = 0 if self.vectors is None else self.vectors.nbytes
        texts = len(self.lines) + len(self.traits) + len(self.words)
        return 1000 + self.passages.nbytes + self.terms.nbytes + texts + vectors

    def texts_to_embed(self) -> list[str]:
        """Each line without its seq."""
        ends = np.cumsum(self.passages["bytes"], dtype=np.int64)
        spans = np.column_stack([ends - self.passages["bytes"], ends])[embeddable(self.passages)]
        return [self.lines[start:end].decode().partition(" ")[2].rstrip() for start, end in spans.tolist()]


def embeddable(passages: Table) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = passages["start"] < _EMBEDDED
    return found


def pack(vectors: Floats) -> bytes:
    return vectors.astype("<f2").tobytes()


def _new_name(session: str) -> str:
    return f"{session}.{os.urandom(8).hex()}"


def _terms_within(passages: Sequence[str], room: int) -> list[list[int]]:
    """The terms of each. If they take more than `room` bytes, a term counts only where it first occurs."""
    found = [hashes(terms_of(passage) + possible_names(passage)) for passage in passages]
    if sum(map(len, found)) * 4 > room:
        seen: set[int] = set()
        for index, terms in enumerate(found):
            found[index] = list(set(terms) - seen) if len(seen) * 4 < room else []
            seen.update(found[index])
    return found

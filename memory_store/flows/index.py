"""Keeping a session's search index up to date. Every step is safe beside any other indexer or erasure."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from memory_store import ranges
from memory_store.flows.publish import load_tokenizer
from memory_store.flows.transcript import Transcript
from memory_store.messages.entry import Row
from memory_store.messages.sendable import SYSTEM
from memory_store.mongo_store.documents import SessionDoc
from memory_store.search.embedder import Embedder
from memory_store.search.segment import Segment, pack
from memory_store.search.tiling import FULL, Head, covered, mergeable, tile
from memory_store.search.vectors import embed
from memory_store.stores import Stores

_CHARACTERS = 120_000
"""Of JSON in one segment, unless it is a single message."""
_QUICK = 4000
"""Characters up to which indexing is quicker than handing it to a thread."""
_SEGMENTS_A_TURN = 8


async def index(stores: Stores, key: str, embedder: Embedder | None) -> bool:
    """Do a bounded amount of work, and say whether more may be due. Keywords never wait for vectors."""
    heads = await stores.segments.heads([key])
    doc = await stores.sessions.get(key)  # read second, so that no segment is newer than it
    tiles = tile(heads, doc.life, doc.erased)
    await stores.segments.remove(list(set(heads) - set(tiles)))

    written = 0
    transcript = Transcript(stores, doc, doc.last_seq)
    for gap in ranges.subtract((1, doc.last_seq), covered(tiles)):
        async for segment in build(transcript, gap, doc.encoding or doc.current_policy.encoding):
            if not await _store(stores, doc, segment) or (written := written + 1) == _SEGMENTS_A_TURN:
                return True
            tiles.append(segment.head)
    if doc.indexed != doc.last_seq:
        await stores.sessions.mark(key, {"life": doc.life}, {"indexed": doc.last_seq})

    tiles.sort(key=lambda head: head.first)
    if parts := mergeable(tiles):
        await _merge(stores, doc, parts)
        return True
    if embedder and (bare := [head for head in tiles if head.model != embedder.name]):
        await _embed(stores, bare[-1], embedder)
        tiles[tiles.index(bare[-1])] = bare[-1]._replace(model=embedder.name)
        return len(bare) > 1 or bool(mergeable(tiles))
    return False


async def build(transcript: Transcript, span: ranges.Range, encoding: str) -> AsyncIterator[Segment]:
    """Segments that cover a seq range."""
    await load_tokenizer(encoding)
    first, last = span
    rows: list[Row] = []
    size = 0

    async def segment(end: int) -> Segment:
        opening = await transcript.opening() if any(row.kind == SYSTEM for row in rows) else []
        given = transcript.doc, (first, end), rows, {row.json for row in opening}, encoding
        return Segment.build(*given) if size <= _QUICK else await asyncio.to_thread(Segment.build, *given)

    async for row in transcript.scan(first, last):
        if rows and (len(rows) == FULL or size + len(row.json) > _CHARACTERS):
            yield await segment(row.seq - 1)
            first, rows, size = row.seq, [], 0
        rows.append(row)
        size += len(row.json)
    yield await segment(last)


async def _store(stores: Stores, doc: SessionDoc, segment: Segment) -> bool:
    """An erasure either shows in the version, or comes after the reservation and removes it."""
    await stores.segments.reserve(segment.head)
    if (await stores.sessions.get(doc.key)).version == doc.version:
        return await stores.segments.fill(segment.head, segment.encode())
    await stores.segments.remove([segment.head])
    return False


async def _merge(stores: Stores, doc: SessionDoc, heads: Sequence[Head]) -> None:
    found = sorted(await stores.segments.fetch(heads, vectors=True), key=lambda pair: pair[0].first)
    if len(found) == len(heads) and await _store(
        stores, doc, Segment.merge([Segment.decode(*f) for f in found])
    ):
        await stores.segments.remove(heads)


async def _embed(stores: Stores, head: Head, embedder: Embedder) -> None:
    for found in await stores.segments.fetch([head], vectors=False):
        texts = Segment.decode(*found).texts_to_embed()
        await stores.segments.set_vectors(
            head, embedder.name, pack(await embed(embedder, texts)) if texts else b""
        )

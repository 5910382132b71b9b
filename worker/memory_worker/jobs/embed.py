"""Giving a segment its vectors, so that no passage is paid for twice and none holds up the others."""

from collections.abc import AsyncIterator, Mapping, Sequence

import numpy as np

from memory_store.search.embedders.errors import Refused
from memory_store.search.embedders.protocol import Embedder
from memory_store.search.embedders.vectors import embed
from memory_store.search.segment import Floats, Segment, pack
from memory_store.storage.mongo.segments import Content, SegmentInfo
from memory_store.storage.stores import Stores
from memory_worker.jobs.base import log

_BATCH = 32
"""Texts in one call of an embedder that has no `batch_size` of its own."""
_PROBE = "hello"


def vectors_by_text(segment: Segment, vectors: Floats | None) -> dict[str, Floats]:
    """Without the rows of a draft that are still to come."""
    if vectors is None:
        return {}
    pairs = zip(segment.texts_to_embed(), vectors, strict=True)
    return {text: vector for text, vector in pairs if not np.isnan(vector[0])}


def packed(texts: Sequence[str], known: Mapping[str, Floats]) -> bytes:
    """A row for each text, with NaN for those that have no vector yet."""
    if not known or not texts:
        return b""
    missing = np.full_like(next(iter(known.values())), np.nan)
    return pack(np.array([known.get(text, missing) for text in texts]))


async def embed_segment(stores: Stores, info: SegmentInfo, content: Content, embedder: Embedder) -> None:
    """If the embedder fails, the vectors so far are stored as a draft, and the next try goes on from them."""
    segment = Segment.decode(info, content)
    texts = segment.texts_to_embed()
    draft = segment.unpack(content.draft) if info.draft_model == embedder.name else None
    known = vectors_by_text(segment, draft)
    had = len(known)
    try:
        missing = [text for text in dict.fromkeys(texts) if text not in known]
        waiting = iter(missing)
        async for vectors in _batches(embedder, missing, info.session):
            known.update((next(waiting), vector) for vector in vectors)
    except Exception:
        if len(known) > had:
            await stores.segments.set_draft(info, embedder.name, packed(texts, known))
        raise
    await stores.segments.set_vectors(info, embedder.name, packed(texts, known))


async def _batches(embedder: Embedder, texts: Sequence[str], session: str) -> AsyncIterator[Floats]:
    """A refused batch is halved. A text that is refused alone gets zeros, which match nothing."""
    size = most = getattr(embedder, "batch_size", _BATCH)
    while batch := texts[:size]:
        try:
            vectors = await embed(embedder, batch)
        except Refused:
            if len(batch) > 1:
                size = len(batch) // 2
                continue
            # An account in arrears refuses every text. Then this raises, and nothing is skipped.
            vectors = np.zeros_like(await embed(embedder, [_PROBE]))
            log.warning("passage_not_embedded", session=session)
            size = most  # the text was at fault, not the size
        yield vectors
        texts = texts[len(batch) :]

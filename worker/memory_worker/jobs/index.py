"""The indexing job, and the sweep that has stored messages embedded after a change of model."""

from collections.abc import Sequence

from memory_store import ranges
from memory_store.search.build import build
from memory_store.search.embedders.protocol import Embedder
from memory_store.search.embedders.vectors import embed
from memory_store.search.segment import Segment, pack
from memory_store.search.segment_plan import FULL, covered, plan_segments
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.segments import SegmentInfo
from memory_store.storage.stores import Stores
from memory_worker.jobs.base import AGAIN, DONE, Services
from memory_worker.jobs.leases import Outcome

_SEGMENTS_A_SWEEP = 200


async def index_session(services: Services, key: str) -> Outcome:
    return AGAIN if await index(services.stores, key, services.embedder) else DONE


async def wake_unembedded(services: Services) -> None:
    """A few sessions at a time, so that those with new messages never wait long behind them."""
    if services.embedder:
        stores = services.stores
        await stores.work.wake(
            "index", await stores.segments.without_model(services.embedder.name, _SEGMENTS_A_SWEEP)
        )


_FEWEST_TO_MERGE = 4


def mergeable(planned: Sequence[SegmentInfo]) -> Sequence[SegmentInfo]:
    """Neighbours that fit one segment. Each at least doubles, so a message is rewritten only a few times."""
    for start, info in enumerate(planned):
        sizes: list[int] = []
        best = 0
        for other in planned[start : start + FULL]:
            sizes.append(other.size or 1)
            apart = len(sizes) > 1 and other.first != planned[start + len(sizes) - 2].last + 1
            if apart or other.model != info.model or sum(sizes) > FULL:
                break
            if len(sizes) >= _FEWEST_TO_MERGE and max(sizes) * 2 <= sum(sizes):
                best = len(sizes)
        if best:
            return planned[start : start + best]
    return ()


_SEGMENTS_A_TURN = 8


async def index(stores: Stores, key: str, embedder: Embedder | None) -> bool:
    """Do a bounded amount of work, and say whether more may be due. Keywords never wait for vectors."""
    infos = await stores.segments.infos([key])
    doc = await stores.sessions.get(key)  # read second, so that no segment is newer than it
    planned = plan_segments(infos, doc.generation, doc.erased)
    await stores.segments.remove(list(set(infos) - set(planned)))

    written = 0
    transcript = Transcript(stores, doc, doc.last_seq)
    for gap in ranges.subtract((1, doc.last_seq), covered(planned)):
        async for segment in build(transcript, gap, doc.encoding or doc.current_policy.encoding):
            if not await _store(stores, doc, segment) or (written := written + 1) == _SEGMENTS_A_TURN:
                return True
            planned.append(segment.info)
    if doc.indexed != doc.last_seq:
        await stores.sessions.mark(key, {"generation": doc.generation}, {"indexed": doc.last_seq})

    planned.sort(key=lambda info: info.first)
    if parts := mergeable(planned):
        await _merge(stores, doc, parts)
        return True
    if embedder and (unembedded := [info for info in planned if info.model != embedder.name]):
        await _embed(stores, unembedded[-1], embedder)
        planned[planned.index(unembedded[-1])] = unembedded[-1]._replace(model=embedder.name)
        return len(unembedded) > 1 or bool(mergeable(planned))
    return False


async def _store(stores: Stores, doc: SessionDoc, segment: Segment) -> bool:
    """Write it unless text was erased. An earlier erasure changes the version; a later one removes it."""
    await stores.segments.reserve(segment.info)
    if (await stores.sessions.get(doc.key)).version == doc.version:
        return await stores.segments.fill(segment.info, segment.encode())
    await stores.segments.remove([segment.info])
    return False


async def _merge(stores: Stores, doc: SessionDoc, infos: Sequence[SegmentInfo]) -> None:
    found = sorted(await stores.segments.fetch(infos, vectors=True), key=lambda pair: pair[0].first)
    if len(found) == len(infos) and await _store(
        stores, doc, Segment.merge([Segment.decode(*f) for f in found])
    ):
        await stores.segments.remove(infos)


async def _embed(stores: Stores, info: SegmentInfo, embedder: Embedder) -> None:
    for found in await stores.segments.fetch([info], vectors=False):
        texts = Segment.decode(*found).texts_to_embed()
        await stores.segments.set_vectors(
            info, embedder.name, pack(await embed(embedder, texts)) if texts else b""
        )

"""The indexing job, and the sweep that finds indexes of an older analysis or another embedder."""

from collections.abc import Sequence

from memory_store import ranges
from memory_store.search.build import build
from memory_store.search.embedders.protocol import Embedder
from memory_store.search.segment import DamagedSegment, Floats, Segment
from memory_store.search.segment_plan import FULL, covered, plan_segments
from memory_store.session.tally import current_tally
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.segments import ANALYSIS, SegmentInfo
from memory_store.storage.stores import Stores
from memory_worker.jobs.base import AGAIN, DONE, Services
from memory_worker.jobs.embed import embed_segment, packed, vectors_by_text
from memory_worker.runtime.leases import Outcome

_SEGMENTS_A_SWEEP = 200


async def index_session(services: Services, key: str) -> Outcome:
    try:
        return AGAIN if await index(services.stores, key, services.embedder) else DONE
    except DamagedSegment as error:  # the next turn builds it again
        await services.stores.segments.remove([error.info])
        return AGAIN


async def wake_outdated(services: Services) -> None:
    """A few sessions at a time, so that those with new messages never wait long behind them."""
    stores, model = services.stores, services.embedder.name if services.embedder else ""
    await stores.work.wake("index", await stores.segments.outdated(model, _SEGMENTS_A_SWEEP))


_FEWEST_TO_MERGE = 4


def mergeable(planned: Sequence[SegmentInfo]) -> Sequence[SegmentInfo]:
    """Neighbours that fit one segment. Each at least doubles, so a message is rewritten only a few times."""
    for start, info in enumerate(planned):
        sizes: list[int] = []
        best = 0
        for other in planned[start : start + FULL]:
            sizes.append(other.size or 1)
            apart = len(sizes) > 1 and other.first != planned[start + len(sizes) - 2].last + 1
            if apart or other.model != info.model or other.draft_model or sum(sizes) > FULL:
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
    planned = plan_segments(infos, doc.generation, doc.erasure.erased)
    await stores.segments.remove(list(set(infos) - set(planned)))
    await current_tally(stores, doc)  # for a fork or an older release's session, so that `stats` need not

    if await stores.mentions.index_waiting(doc):
        return True

    written = 0
    transcript = Transcript(stores, doc, doc.last_seq)
    encoding = doc.encoding or doc.current_policy.encoding
    for gap in ranges.subtract((1, doc.last_seq), covered(planned)):
        async for segment in build(transcript, gap, encoding):
            if not await _store(stores, doc, segment) or (written := written + 1) == _SEGMENTS_A_TURN:
                return True
            planned.append(segment.info)
    if doc.indexed != doc.last_seq:
        await stores.sessions.mark(key, {"generation": doc.generation}, {"indexed": doc.last_seq})

    planned.sort(key=lambda info: info.first)
    if outdated := [info for info in planned if info.analysis < ANALYSIS]:
        await _renew(stores, transcript, outdated[-1], encoding)
        return True
    if parts := mergeable(planned):
        await _merge(stores, doc, parts)
        return True
    if embedder and (unembedded := [info for info in planned if info.model != embedder.name]):
        for info, content in await stores.segments.fetch(unembedded[-1:], vectors=True):
            await embed_segment(stores, info, content, embedder)
        planned[planned.index(unembedded[-1])] = unembedded[-1]._replace(model=embedder.name, draft_model="")
        return len(unembedded) > 1 or bool(mergeable(planned))
    return False


async def _store(stores: Stores, doc: SessionDoc, segment: Segment, draft: bytes = b"") -> bool:
    """Write it unless text was erased. An earlier erasure changes the version; a later one removes it."""
    await stores.segments.reserve(segment.info)
    if (await stores.sessions.get(doc.key)).version == doc.version:
        return await stores.segments.fill(segment.info, segment.encode()._replace(draft=draft))
    await stores.segments.remove([segment.info])
    return False


async def _merge(stores: Stores, doc: SessionDoc, infos: Sequence[SegmentInfo]) -> None:
    found = sorted(await stores.segments.fetch(infos, vectors=True), key=lambda pair: pair[0].first)
    if len(found) == len(infos) and await _store(
        stores, doc, Segment.merge([Segment.decode(*f) for f in found])
    ):
        await stores.segments.remove(infos)


async def _renew(stores: Stores, transcript: Transcript, old: SegmentInfo, encoding: str) -> None:
    """Index the range again from its messages. Passages that are unchanged keep their vectors."""
    known: dict[str, Floats] = {}
    model = ""
    for info, content in await stores.segments.fetch([old], vectors=True):
        segment, model = Segment.decode(info, content), info.model
        known = vectors_by_text(segment, segment.vectors)
    async for segment in build(transcript, (old.first, old.last), encoding):
        texts = segment.texts_to_embed()
        vectors, draft = packed(texts, known), b""
        if all(text in known for text in texts):
            segment.info, segment.vectors = segment.info._replace(model=model), segment.unpack(vectors)
        elif vectors:
            segment.info, draft = segment.info._replace(draft_model=model), vectors
        if not await _store(stores, transcript.doc, segment, draft):
            return
    await stores.segments.remove([old])

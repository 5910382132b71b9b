"""Loading the index of a session, or of all of a user's, into this process.

Only segments that the process lacks are fetched, and only messages that no worker has indexed are
tokenized here.
"""

import asyncio
import time
from collections import defaultdict

from memory_store import ranges
from memory_store.errors import Unreadable
from memory_store.search.build import build
from memory_store.search.corpus import Corpus
from memory_store.search.forks import Descent
from memory_store.search.loaded import NO_VERSION, LoadedIndex, SessionIndex
from memory_store.search.searcher import Searcher
from memory_store.search.segment import DamagedSegment, Segment
from memory_store.search.segment_plan import covered, plan_segments
from memory_store.search.withheld import blocklist_of
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.segments import ANALYSIS, SegmentInfo

_QUICK = 500_000
"""Bytes up to which joining segments is quicker than handing it to a thread."""


async def load(
    searcher: Searcher, scope: str, transcripts: dict[str, Transcript], needed: dict[str, int], encoding: str
) -> LoadedIndex:
    """The index of these sessions. Of those in `needed`, later seqs may be missing."""
    async with searcher.cache.lock(scope):
        before = searcher.cache.get(scope)
        old = before.indexes if before else {}
        indexes = {
            key: old[key]
            for key, transcript in transcripts.items()
            if key in old and old[key].serves(transcript.doc.version, needed.get(key, transcript.last))
        }
        if behind := {key: transcript for key, transcript in transcripts.items() if key not in indexes}:
            stored = await _stored(searcher, behind, old)
            for key, transcript in behind.items():
                try:
                    indexes[key] = await _session_index(
                        searcher, transcript, stored[key], old.get(key), encoding
                    )
                except Unreadable:
                    if len(transcripts) == 1:
                        raise
                    indexes[key] = SessionIndex(NO_VERSION, [], [], [], 0, False, 0)  # the others answer

        indexes = dict(sorted(indexes.items(), key=lambda item: (transcripts[item[0]].doc.created, item[0])))
        sessions = [[*index.archived, *index.pending] for index in indexes.values()]
        segments = [segment for session in sessions for segment in session]
        if (
            before
            and list(old) == list(indexes)
            and [*map(id, segments)] == [*map(id, before.corpus.segments)]
        ):
            corpus = before.corpus
        elif sum(segment.nbytes for segment in segments) <= _QUICK:
            corpus = Corpus(sessions)
        else:
            corpus = await asyncio.to_thread(Corpus, sessions)
        owners = {each.doc.user for each in transcripts.values() if each.doc.user}
        loaded = LoadedIndex(indexes, corpus, {scope, *indexes, *owners})
        if len(indexes) > 1 and any(each.doc.fork.lineage for each in transcripts.values()):
            loaded.descents = {key: Descent.of(transcripts[key].doc) for key in indexes}
        private = ((key, _private(transcripts[key], index)) for key, index in indexes.items())
        loaded.private = {key: spans for key, spans in private if spans}
        loaded.blocklist = await blocklist_of(searcher.stores, transcripts.values())
        if before and before.corpus is corpus and before.blocklist.subjects == loaded.blocklist.subjects:
            loaded.withheld = before.withheld
        searcher.cache.put(scope, loaded)
        return loaded


def _private(transcript: Transcript, index: SessionIndex) -> list[ranges.Range]:
    """The private seqs, and any that the index has beyond the transcript, which may be private too."""
    segments = index.pending or index.archived
    beyond = (transcript.last + 1, segments[-1].info.last if segments else 0)
    return ranges.merge([*ranges.within(transcript.doc.user_memory.private, 1, transcript.last), beyond])


async def _stored(
    searcher: Searcher, transcripts: dict[str, Transcript], old: dict[str, SessionIndex]
) -> dict[str, list[Segment]]:
    """The segments that workers have written. Those that this process has are not fetched again."""
    segments, model = searcher.stores.segments, searcher.model
    infos: dict[str, list[SegmentInfo]] = defaultdict(list)
    for info in await segments.infos(list(transcripts)):
        infos[info.session].append(info)
    wanted = [
        info
        for key, each in transcripts.items()
        for info in plan_segments(infos[key], each.doc.generation, each.doc.erasure.erased)
        if info.analysis >= ANALYSIS  # an older one may show secrets: its range is a gap until it is renewed
    ]
    known = {segment.info: segment for key in transcripts if key in old for segment in old[key].archived}
    found = [known[info] for info in wanted if info in known]
    fetched = await segments.fetch([info for info in wanted if info not in known], vectors=bool(model))

    damaged: list[SegmentInfo] = []

    def decode() -> list[Segment]:
        decoded = []
        for info, content in fetched:
            try:
                decoded.append(
                    Segment.decode(info, content if info.model == model else content._replace(vectors=b""))
                )
            except DamagedSegment:
                damaged.append(info)
        return decoded

    found += (
        decode() if sum(len(c.vectors) for _, c in fetched) <= _QUICK else await asyncio.to_thread(decode)
    )
    await segments.remove(damaged)  # their ranges are then indexed again, like any gap
    by_session: dict[str, list[Segment]] = defaultdict(list)
    for segment in found:
        by_session[segment.info.session].append(segment)
    return by_session


async def _session_index(
    searcher: Searcher, transcript: Transcript, stored: list[Segment], old: SessionIndex | None, encoding: str
) -> SessionIndex:
    doc, model = transcript.doc, searcher.model
    lacks_vectors = bool(model) and any(segment.info.model != model for segment in stored)
    taken = covered(segment.info for segment in stored)
    if ranges.subtract((1, transcript.archived), taken):
        await searcher.stores.work.wake("index", [doc.key])  # in case Redis has lost the queued job
    archived = list(stored)
    if (
        old
        and old.version == doc.version
        and old.archived
        and old.archived[-1].info.last <= transcript.archived
    ):
        archived += [s for s in old.archived if not ranges.overlap(taken, s.info.first, s.info.last)]
    for gap in ranges.subtract((1, transcript.archived), covered(segment.info for segment in archived)):
        archived += [segment async for segment in build(transcript, gap, encoding)]
    archived.sort(key=lambda segment: segment.info.first)

    through = archived[-1].info.last if archived else 0
    ids = [(row.seq, row.id) for row in transcript.pending if row.seq > through]
    continued = old and old.version == doc.version and old.pending_ids == ids[: len(old.pending_ids)]
    pending = list(old.pending) if old and continued else []
    if (start := pending[-1].info.last if pending else through) < transcript.last:
        pending += [segment async for segment in build(transcript, (start + 1, transcript.last), encoding)]
    unembedded = (segment.info.first - 1 for segment in archived if model and segment.info.model != model)
    return SessionIndex(
        doc.version, archived, pending, ids, next(unembedded, through), lacks_vectors, time.monotonic()
    )

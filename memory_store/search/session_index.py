"""Loading the index of a session, or of all of a user's, into this process.

Only segments that the process lacks are fetched, and only messages that no worker has indexed are
tokenized here. Of those, a query takes only the newest, up to its `Allowance`.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from itertools import accumulate

from memory_store import ranges
from memory_store.errors import Unreadable
from memory_store.search.build import Allowance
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
_WOKEN_AT_ONCE = 50


async def load(
    searcher: Searcher, scope: str, transcripts: dict[str, Transcript], needed: dict[str, int], encoding: str
) -> LoadedIndex:
    """The index of these sessions. Of those in `needed`, later seqs may be missing."""
    async with searcher.cache.lock(scope):
        loaded = await load_indexes(searcher, scope, transcripts, needed, encoding)
        searcher.cache.put(scope, loaded)
        return loaded


async def load_indexes(
    searcher: Searcher, scope: str, transcripts: dict[str, Transcript], needed: dict[str, int], encoding: str
) -> LoadedIndex:
    before = searcher.cache.get(scope)
    old = before.indexes if before else {}
    kept = {
        key: old[key]
        for key, transcript in transcripts.items()
        if key in old and old[key].serves(transcript.doc.version, needed.get(key, transcript.last))
    }
    loaded = await assemble(searcher, scope, before, kept, transcripts, needed, encoding)
    loaded.blocklist = await blocklist_of(searcher.stores, transcripts.values())
    if before and before.corpus is loaded.corpus and before.blocklist.subjects == loaded.blocklist.subjects:
        loaded.withheld = before.withheld
    return loaded


async def assemble(
    searcher: Searcher,
    scope: str,
    before: LoadedIndex | None,
    kept: dict[str, SessionIndex],
    transcripts: dict[str, Transcript],
    needed: dict[str, int],
    encoding: str,
) -> LoadedIndex:
    """Join the `kept` indexes with those of the other sessions. The result has no blocklist yet."""
    old, indexes = before.indexes if before else {}, dict(kept)
    if behind := {key: transcript for key, transcript in transcripts.items() if key not in indexes}:
        stored = await _stored(searcher, behind, old)
        await _wake_indexing(searcher, behind, stored)
        allowance = Allowance()
        for key in sorted(behind, key=lambda key: (key in needed, last_active(behind[key])), reverse=True):
            try:
                indexes[key] = await _session_index(
                    searcher, behind[key], stored[key], old.get(key), encoding, allowance
                )
            except Unreadable:
                if len(transcripts) == 1:
                    raise
                indexes[key] = SessionIndex(NO_VERSION, [], [], [], 0, False, 0)  # the others answer

    indexes = dict(sorted(indexes.items(), key=lambda item: (transcripts[item[0]].doc.created, item[0])))
    sessions = [[*index.archived, *index.pending] for index in indexes.values()]
    segments = [segment for session in sessions for segment in session]
    if before and list(old) == list(indexes) and [*map(id, segments)] == [*map(id, before.corpus.segments)]:
        corpus = before.corpus
    elif all(total <= _QUICK for total in accumulate(segment.nbytes for segment in segments)):
        corpus = Corpus(sessions)
    else:
        corpus = await asyncio.to_thread(Corpus, sessions)
    owners = {each.doc.user for each in transcripts.values() if each.doc.user}
    loaded = LoadedIndex(indexes, corpus, {scope, *indexes, *owners})
    if len(indexes) > 1 and any(each.doc.fork.lineage for each in transcripts.values()):
        loaded.descents = {key: Descent.of(transcripts[key].doc) for key in indexes}
    private = ((key, _private(transcripts[key], index)) for key, index in indexes.items())
    loaded.private = {key: spans for key, spans in private if spans}
    return loaded


def last_active(transcript: Transcript) -> int:
    """When the session was last appended to."""
    return transcript.pending[-1].received if transcript.pending else transcript.doc.active


def _private(transcript: Transcript, index: SessionIndex) -> list[ranges.Range]:
    """The private seqs, and any that the index has beyond the transcript, which may be private too."""
    segments = index.pending or index.archived
    beyond = (transcript.last + 1, segments[-1].info.last if segments else 0)
    if not transcript.doc.user_memory.private:
        return [beyond] if beyond[0] <= beyond[1] else []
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


async def _wake_indexing(
    searcher: Searcher, transcripts: dict[str, Transcript], stored: dict[str, list[Segment]]
) -> None:
    """Queue some sessions whose index has gaps, in case Redis has lost their jobs."""
    if keys := [key for key, each in transcripts.items() if _gaps((1, each.archived), stored[key])]:
        latest = nlargest(_WOKEN_AT_ONCE, keys, key=lambda key: last_active(transcripts[key]))
        await searcher.stores.work.wake("index", latest)


async def _session_index(
    searcher: Searcher,
    transcript: Transcript,
    stored: list[Segment],
    old: SessionIndex | None,
    encoding: str,
    allowance: Allowance,
) -> SessionIndex:
    doc, model = transcript.doc, searcher.model
    lacks_vectors = bool(model) and any(segment.info.model != model for segment in stored)
    old = old if old and old.version == doc.version else None
    archived = list(stored)
    if old and old.archived and old.archived[-1].info.last <= transcript.archived:
        taken = covered(segment.info for segment in stored)
        archived += [s for s in old.archived if not ranges.overlap(taken, s.info.first, s.info.last)]
    through = max([transcript.archived, *(segment.info.last for segment in archived)])
    ids = [(row.seq, row.id) for row in transcript.pending if row.seq > through]
    pending = list(old.pending) if old and old.pending_ids == ids[: len(old.pending_ids)] else []

    # What an earlier query left out stays with the workers, or each query would spend a whole allowance.
    skipped = old.left_out if old else []
    for segments, span in ((pending, (through + 1, transcript.last)), (archived, (1, transcript.archived))):
        segments.extend(await allowance.index(transcript, _gaps(span, segments, skipped), encoding))
        segments.sort(key=lambda segment: segment.info.first)

    unsearched = _gaps((1, transcript.last), [*archived, *pending])
    left_out = [gap for gap in unsearched if ranges.narrow(*gap, doc.erasure.erased)]
    unembedded = [segment.info.first for segment in archived if model and segment.info.model != model]
    complete = min([through + 1, *unembedded, *(first for first, _ in left_out)]) - 1
    return SessionIndex(
        doc.version, archived, pending, ids, complete, lacks_vectors, time.monotonic(), left_out
    )


def _gaps(
    span: ranges.Range, segments: Sequence[Segment], skipped: Sequence[ranges.Range] = ()
) -> list[ranges.Range]:
    return ranges.subtract(span, [*covered(segment.info for segment in segments), *skipped])

"""Saving what one reading of a group has found, in the record of each speaker."""

from collections import defaultdict
from collections.abc import Sequence

from memory_store import ranges
from memory_store.codec import dumps
from memory_store.names import UserRef
from memory_store.notes.blocklist import Blocklist
from memory_store.notes.record import Note
from memory_store.notes.speakers import as_own
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.races import Race, a_few_at_once
from memory_store.storage.stores import Stores
from memory_store.user_memory.catch_up import spread_notes
from memory_store.user_memory.groups import said_here
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText
from memory_worker.user_memory.update import commit, with_sources

BySpeaker = dict[UserRef, list[Change]]


async def known_of_speakers(stores: Stores, doc: SessionDoc, messages: Sequence[MessageText]) -> list[Note]:
    """What those who speak in these messages have said of themselves earlier, in this group."""
    speakers = dict.fromkeys(doc.user_ref(dumps(said.speaker_id)) for said in messages if said.speaker_id)
    found = await a_few_at_once(speakers, lambda speaker: said_here(stores, doc, speaker, inherited=False))
    return [note for speaker in speakers for note in found[speaker]]


def by_speaker(doc: SessionDoc, changes: Sequence[Change], messages: Sequence[MessageText]) -> BySpeaker:
    """Changes about users, by the speaker of the message that each rests on, as their record takes them."""
    speakers = {said.seq: said.speaker_id for said in messages}
    found: BySpeaker = defaultdict(list)
    for change in changes:
        if speaker := change.note.speaker_id if change.note else speakers.get(change.seq):
            own = change._replace(note=change.note and as_own(change.note))
            found[doc.user_ref(dumps(speaker))].append(with_sources(own, doc))
    return found


async def commit_all(
    stores: Stores, doc: SessionDoc, changes: BySpeaker, blocklist: Blocklist, idle_after: float
) -> bool:
    """False if the group has changed so that the reading must be made again. Some may be saved by then.

    The order of the steps keeps erased words out. An erasure journals itself in the group, and then raises
    `erasures` in each record that `note_sources` names. This adds to `note_sources`, reads those counts,
    checks the group, and writes only while the counts stand.
    """
    spans = {speaker: _spans(some) for speaker, some in changes.items()}
    added = await stores.note_sources.add(doc, spans) if changes else {}
    waiting, race = set(changes), Race()
    while waiting:
        seen = await a_few_at_once(waiting, lambda speaker: stores.users.get(speaker.key))
        if not _still_holds(doc, await stores.sessions.get(doc.key), blocklist):
            await stores.note_sources.withdraw([added[speaker] for speaker in waiting])
            return False

        async def save(speaker: UserRef) -> bool:
            user = seen[speaker]  # noqa: B023  # it is awaited within this turn of the loop
            if user.deleting or not await commit(stores, doc, speaker, user, changes[speaker], None):
                return False
            await spread_notes(stores, speaker, idle_after)
            return True

        saved = await a_few_at_once(waiting, save)
        if waiting := {speaker for speaker in waiting if not saved[speaker]}:
            await race.lost()
    return True


def _spans(changes: Sequence[Change]) -> list[ranges.Range]:
    """The messages that the changes rest on."""
    noted = [(each.first, each.last) for change in changes if change.note for each in change.note.sources]
    return ranges.merge([*noted, *((change.seq, change.seq) for change in changes if not change.note)])


def _still_holds(before: SessionDoc, after: SessionDoc, read_with: Blocklist) -> bool:
    """Whether nothing was erased, forgotten or removed since the reading, and no other job has made it."""

    def basis(doc: SessionDoc) -> tuple[object, ...]:
        profiled = doc.user_memory.profiled
        private = ranges.within(doc.user_memory.private, 1, before.last_seq)
        agent = (doc.before_hand_over(profiled + 1) or doc).agent
        return doc.generation, doc.version, agent, doc.adds_user_notes, profiled, private

    now = Blocklist.of(after.notes())
    is_blocked = set(now.subjects) - set(read_with.subjects) or now.sentences != read_with.sentences
    return basis(before) == basis(after) and not is_blocked

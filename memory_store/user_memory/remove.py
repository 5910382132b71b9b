"""Removing a note, with its copies in all of the user's records and sessions.

The record that holds the named note is changed last. So a call that fails halfway can be repeated.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

from memory_store.checks import check_id
from memory_store.codec import dumps
from memory_store.erasure.purge import erase_from_user, removal_journal
from memory_store.errors import Unreadable
from memory_store.language.secrets import redact_secrets
from memory_store.names import GROUP, UserRef, sibling_key, user_key
from memory_store.notes.blocklist import SENTENCE, Sentence
from memory_store.notes.copies import Traced, is_copy, is_statement, may_be_copy, trace
from memory_store.notes.erase import blocking, with_account_lines, without
from memory_store.notes.record import Note, Record
from memory_store.session import bulk
from memory_store.session.archive import drain_all
from memory_store.session.open import open_session
from memory_store.session.rebuild import rebuild
from memory_store.session.rules import Caller
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.changes import (
    RecordChanges,
    UserChanges,
    record_fields,
)
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.storage.races import a_few_at_once
from memory_store.storage.stores import Stores
from memory_store.user_memory.groups import readable_groups

_MOST_MESSAGES = 200
"""How many of a note's messages are searched for its sentences, from the last one back."""


async def remove_note(
    stores: Stores, target: Caller | UserRef, note_id: str, *, every_agent: bool = True
) -> bool:
    """Say whether there was such a note. Without `every_agent`, what only other agents were told stays."""
    check_id(note_id, "note_id")
    if isinstance(target, Caller):
        doc, _ = await open_session(stores, target, history=True)
        if not (note := doc.notes().get(note_id)):
            return False
        owner = doc.user_ref(dumps(note.speaker_id)) if note.speaker_id else doc.owner_ref
        keys = await _keys_of(stores, owner, every_agent) if owner else ([], await _forks(stores, doc))
        await _Removal(stores, doc.namespace, owner.id if owner else doc.owner).run(note, doc, *keys)
        return True
    for scope in target.visible:
        user = await stores.users.get(scope.key, history=True)
        if note := user.notes().get(note_id):
            # A person's note is copied only by a fork, and a user's record is never forked.
            keys = ([], []) if note.origin == "person" else await _keys_of(stores, target, every_agent)
            await _Removal(stores, target.namespace, target.id).run(note, user, *keys)
            return True
    return False


async def _keys_of(stores: Stores, user: UserRef, every_agent: bool) -> tuple[list[str], list[str]]:
    """The keys of a user's records, and those of their sessions and of the groups that they spoke in."""
    shared = user.shared.key
    await drain_all(stores, await stores.live.unarchived(user.namespace, user.id))
    sessions = [*await stores.sessions.of_user(shared), *await readable_groups(stores, user)]
    if every_agent:
        return [shared, *await stores.users.of_agents(shared)], [doc.key for doc in sessions]
    return [each.key for each in user.visible], [doc.key for doc in sessions if doc.agent in ("", user.agent)]


async def _forks(stores: Stores, doc: SessionDoc) -> list[str]:
    """The keys of a session with no owner, and of those that forking relates it to."""
    root = doc.fork.lineage[0].key if doc.fork.lineage else doc.key
    return list({root, doc.key, *await stores.sessions.descendants(doc.namespace, root)})


class _Removal:
    def __init__(self, stores: Stores, namespace: str, owner: str) -> None:
        self._stores, self._namespace, self._owner = stores, namespace, owner
        self._removed: dict[Traced, list[Traced]] = {}
        """The forms in which the fact is known, each with the like notes of its own record."""
        self._entries: dict[str, datetime] = {}
        self._sentences: dict[tuple[str, int, int], list[Sentence]] = {}

    async def run(
        self, note: Note, home: SessionDoc | UserDoc, users: Sequence[str], sessions: Sequence[str]
    ) -> None:
        self._removed[await self._trace(note, home)] = await self._trace_alike(home, [note])
        # A user's record knows the other sessions in which the fact was said, and in which sentences.
        # The second pass starts from the user's note that the first has found for a session's.
        for key in [*users, *users]:
            with suppress(Unreadable):
                copies, beside = await self._copies(await self._stores.users.get(key, history=True))
                for each in copies:
                    if is_statement(each.note):
                        self._removed.setdefault(each, beside)
        docs = await bulk.documents(self._stores, sessions)
        said = await bulk.last_said(self._stores, docs) if is_statement(note) else []
        until = max([*(each.note.at for each in self._removed), *said])
        for each in self._removed:
            self._entries |= each.blocklist_entries(until)

        await self._clear_sessions([doc for doc in docs if doc.key != home.key])
        for key in (key for key in users if key != home.key):
            with suppress(Unreadable):
                await self._clear_user(key)
        if isinstance(home, SessionDoc):
            await self._clear_session(home.key, is_home=True)
        else:
            await self._clear_user(home.key)

    async def _clear_sessions(self, docs: Sequence[SessionDoc]) -> None:
        """The user's own are saved together. Groups, and any that change meanwhile, go one by one."""
        user = user_key(self._namespace, self._owner)
        records = []
        for doc in (doc for doc in docs if doc.user == user):
            with suppress(Unreadable):
                if (ids := await self._ids_of_copies(doc)) or self._entries:
                    records.append((doc, self._stepped(doc.notes(), ids)))
            await asyncio.sleep(0)  # most sessions need no I/O, and thousands would hold up the event loop
        missed = await bulk.save_records(self._stores, user, records)

        async def clear(key: str) -> None:
            with suppress(Unreadable):
                await self._clear_session(key)

        await a_few_at_once([*missed, *(doc.key for doc in docs if doc.user != user)], clear)

    async def _clear_session(self, key: str, *, is_home: bool = False) -> None:
        def decide(seen: SessionDoc, ids: set[str], doc: SessionDoc) -> RecordChanges | None:
            is_reached = is_home or doc.is_group or doc.owner == self._owner
            if not doc.id or doc.generation != seen.generation or not is_reached:
                return None
            return record_fields(self._stepped(doc.notes(), ids))

        sessions = self._stores.sessions
        doc, examined = await sessions.get(key, history=True), None
        while examined is None or _ids(doc) - examined:  # a fold may have added notes meanwhile
            examined, ids = _ids(doc), await self._ids_of_copies(doc)
            if not (ids or self._entries):
                return
            doc = await sessions.edit(key, partial(decide, doc, ids))
            await rebuild(self._stores, key)

    async def _clear_user(self, key: str) -> None:
        def decide(ids: set[str], doc: UserDoc) -> UserChanges | None:
            after = self._cleared(doc.notes(), ids)
            gone = _ids(doc) - {note.id for note in after.all_notes}
            return {**record_fields(after), **removal_journal(doc, gone)} if doc.id else None

        doc, examined = await self._stores.users.get(key, history=True), None
        while examined is None or _ids(doc) - examined:
            examined, ids = _ids(doc), await self._ids_of_copies(doc)
            if not (ids or self._entries):
                return
            await erase_from_user(self._stores, key, partial(decide, ids))
            doc = await self._stores.users.get(key, history=True)

    def _cleared(self, record: Record, ids: set[str]) -> Record:
        return blocking(without(record, with_account_lines(record, ids), revive=False), self._entries)

    def _stepped(self, session: Record, ids: set[str]) -> Record:
        """A new step makes a fold that is under way start again: it read its messages before this."""
        record = self._cleared(session, ids)
        return record.model_copy(update={"step": record.step + 1})

    async def _ids_of_copies(self, doc: SessionDoc | UserDoc) -> set[str]:
        return {each.note.id for each in (await self._copies(doc))[0]}

    async def _copies(self, doc: SessionDoc | UserDoc) -> tuple[list[Traced], list[Traced]]:
        """A record's copies of the fact, and all of its notes that were compared with it."""
        alike = await self._trace_alike(doc, [each.note for each in self._removed])
        forms = self._removed.items()
        return [each for each in alike if any(is_copy(each, alike, *form) for form in forms)], alike

    async def _trace_alike(self, doc: SessionDoc | UserDoc, removed: Sequence[Note]) -> list[Traced]:
        notes = [note for note in doc.notes().all_notes if any(may_be_copy(note, each) for each in removed)]
        # In a group, another speaker's note in the same words is no copy.
        notes = [
            note for note in notes if not note.speaker_id or self._owner in (GROUP, dumps(note.speaker_id))
        ]
        return [await self._trace(note, doc) for note in notes]

    async def _trace(self, note: Note, doc: SessionDoc | UserDoc) -> Traced:
        if not (note.first and note.last):
            return trace(note, [])
        key = sibling_key(self._namespace, note.session_id) if note.sources else doc.key
        # A value's range runs from its first mention to its last.
        ends = [(seq, seq) for seq in {note.first, note.last}]
        spans = ends if note.value else [(max(note.first, note.last - _MOST_MESSAGES), note.last)]
        return trace(note, [each for span in spans for each in await self._sentences_in(key, *span)])

    async def _sentences_in(self, key: str, first: int, last: int) -> list[Sentence]:
        if (key, first, last) not in self._sentences:
            found = []
            with suppress(Unreadable):
                async for row in (await self._transcript(key)).scan(first, last):
                    if (content := row.content).role in ("user", "assistant"):
                        texts = SENTENCE.findall(redact_secrets(content.text))
                        found += [
                            Sentence.of(content.role, content.speaker, each, row.said) for each in texts
                        ]
            self._sentences[key, first, last] = found
        return self._sentences[key, first, last]

    async def _transcript(self, key: str) -> Transcript:
        doc = await self._stores.sessions.get(key)
        return Transcript(self._stores, doc, doc.last_seq)


def _ids(doc: SessionDoc | UserDoc) -> set[str]:
    return {note.id for note in doc.notes().all_notes}

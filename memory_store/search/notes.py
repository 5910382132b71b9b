"""Finding those of a user's notes that bear on a text, at about the same cost however many there are."""

import math
from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from memory_store.language.stems import LANGUAGES, language_term
from memory_store.language.terms import hashes, terms_of
from memory_store.names import UserRef
from memory_store.notes.core import core_of
from memory_store.notes.key_terms import is_common_character
from memory_store.notes.keys import holders
from memory_store.notes.record import Note
from memory_store.storage.mongo.documents import UserDoc
from memory_store.storage.mongo.note_pages import NoteTerms
from memory_store.storage.stores import Stores

_WEAKEST = 0.4
"""A note needs this share of the best one's score to answer a query."""
_PARTIAL = 0.4
"""The weight of a single character beside that of a word."""
_MOST_POSTINGS = 2_000_000
"""How many terms of notes a process keeps, at 8 bytes each."""


class _Index:
    """The terms of some notes, inverted. It holds no text, so an erasure need not reach it."""

    def __init__(self, parts: Mapping[str, NoteTerms]) -> None:
        """`parts` are by page. Notes that are in the user's document have "" for a page."""
        self.ids = [*chain.from_iterable(part.ids for part in parts.values())]
        self.pages = {name: page for page, part in parts.items() for name in part.ids}
        self.replaced: dict[str, list[str]] = {}
        """By a note's id, the ids of those that it replaced."""
        for part in parts.values():
            for name, heir in zip(part.ids, part.heirs, strict=True):
                if heir:
                    self.replaced.setdefault(heir, []).append(name)
        terms = np.frombuffer(b"".join(part.terms for part in parts.values()), "<u4")
        counts = np.fromiter(chain.from_iterable(part.counts for part in parts.values()), np.intp)
        order = terms.argsort()
        self.terms, self._notes = terms[order], np.arange(len(counts), dtype=np.int32).repeat(counts)[order]
        found = self.having(hashes(map(language_term, LANGUAGES)))
        self.languages = {name for name, notes in zip(LANGUAGES, found, strict=True) if len(notes)}

    def having(self, terms: Sequence[int]) -> list[np.typing.NDArray[np.int32]]:
        """For each term, the places of the notes that have it."""
        wanted = np.array(terms, np.uint32)
        starts, ends = self.terms.searchsorted(wanted), self.terms.searchsorted(wanted, "right")
        return [self._notes[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


_indexes: OrderedDict[tuple[object, ...], _Index] = OrderedDict()
"""By what they were made from. Neither a page nor a note's text ever changes, so none goes out of date."""


def _kept(key: tuple[object, ...], index: _Index) -> _Index:
    _indexes.pop(key, None)
    _indexes[key] = index
    while len(_indexes) > 1000 or sum(len(each.terms) for each in [*_indexes.values()]) > _MOST_POSTINGS:
        _indexes.popitem(last=False)
    return index


def _index_of(notes: Sequence[Note]) -> _Index:
    key = tuple((note.id, note.status, note.replaced_by, len(note.quote)) for note in notes)
    return _indexes.get(key) or _kept(key, _Index({"": NoteTerms.of(notes)}))


async def _index_of_pages(stores: Stores, doc: UserDoc) -> _Index:
    pages = tuple(page.id for page in doc.pages)
    return _indexes.get(pages) or _kept(pages, _Index(await stores.users.pages.terms(pages)))


class NoteSearch:
    """A search of some users' records, and of any further notes, such as a session's."""

    def __init__(self, stores: Stores, held: Sequence[Sequence[Note]], paged: Sequence[_Index]) -> None:
        self._stores = stores
        self._held = _by_id(chain(*held))
        self._indexes = [*map(_index_of, held), *paged]
        self.has_pages = bool(paged)
        """If so, a search may have to fetch the notes that it finds."""

    @classmethod
    async def open(cls, stores: Stores, user: UserRef | None, further: Sequence[Note] = ()) -> "NoteSearch":
        docs = [await stores.users.resident(scope.key) for scope in (user.visible if user else ())]
        return await cls.of(stores, docs, further)

    @classmethod
    async def of(cls, stores: Stores, docs: Sequence[UserDoc], further: Sequence[Note] = ()) -> "NoteSearch":
        held = [(*record.history, *record.notes) for record in map(UserDoc.notes, docs)]
        paged = [await _index_of_pages(stores, doc) for doc in docs if doc.pages]
        return cls(stores, [notes for notes in (*held, further) if notes], paged)

    @property
    def resident(self) -> list[Note]:
        """The current notes that needed no page, among which is the core."""
        return self._standing([note for note in self._held.values() if note.status == "current"])

    async def current(self, text: str, limit: int) -> list[Note]:
        """The current notes that share most with a text of any length, the best first."""
        found = await self._fetch(self._best(text, 2 * limit, 0))
        return self._standing([note for note in found if note.status == "current"])[:limit]

    async def answering(self, query: str, limit: int) -> list[Note]:
        """The notes that match a query, the best first. After each come its heir and its past."""
        matches = await self._fetch(self._best(query, limit, _WEAKEST))
        found = {note.id: note for note in matches}
        related = {
            note.id: [*filter(None, [note.replaced_by]), *self._before(note.id, limit)] for note in matches
        }
        found |= {note.id: note for note in await self._fetch({*chain(*related.values())} - found.keys())}
        order = dict.fromkeys(name for note in matches for name in (note.id, *related[note.id]))
        notes = [found[name] for name in order if name in found]
        return self._standing([note for note in notes if note.until or note.status != "replaced"])

    def _standing(self, notes: Sequence[Note]) -> list[Note]:
        """The notes, less those whose key another record's note holds."""
        held = holders(note for note in (*self._held.values(), *notes) if note.status == "current")
        return [n for n in notes if not n.key or n.status != "current" or held[n.key].id == n.id]

    def _before(self, name: str, most: int) -> list[str]:
        """Ids of the notes that it replaced, and of those that they replaced, the latest first."""
        found = [name]
        for each in found:
            if len(found) <= most:
                found += [old for index in self._indexes for old in index.replaced.get(each, ())]
        return found[1 : most + 1]

    def _best(self, text: str, limit: int, weakest: float) -> list[str]:
        """Ids, by the rarity of the terms that the notes share with the text."""
        indexes = self._indexes
        ids = [*chain.from_iterable(index.ids for index in indexes)]
        languages = {name for index in indexes for name in index.languages}
        terms = sorted(term for term in set(terms_of(text, languages)) if not is_common_character(term))
        if not (ids and terms):
            return []
        starts = np.cumsum([0, *(len(index.ids) for index in indexes)]).tolist()
        scores, qualifies = np.zeros(len(ids)), np.zeros(len(ids), bool)
        for term, *found in zip(terms, *(index.having(hashes(terms)) for index in indexes), strict=True):
            if not (spread := sum(map(len, found))):
                continue
            places = np.concatenate([some + start for some, start in zip(found, starts, strict=False)])
            is_word = len(term) > 1
            scores[places] += math.log1p(len(ids) / spread) * (1 if is_word else _PARTIAL)
            # A character is a word too, if few notes have it.
            qualifies[places] |= is_word or (len(term) == 1 and spread <= max(2, len(ids) // 100))
        scores *= qualifies
        places = np.flatnonzero(scores > weakest * scores.max())
        return [ids[place] for place in places[np.argsort(-scores[places], kind="stable")[:limit]].tolist()]

    async def _fetch(self, ids: Collection[str]) -> list[Note]:
        """The notes with these ids, in that order, less any that have just been erased."""
        paged = {name: page for index in self._indexes for name in ids if (page := index.pages.get(name))}
        fetched = await self._stores.users.pages.notes({*paged.values()}, paged) if paged else []
        found = _by_id([*fetched, *filter(None, map(self._held.get, ids))])
        return [found[name] for name in dict.fromkeys(ids) if name in found]


def _by_id(notes: Iterable[Note]) -> dict[str, Note]:
    """Several records may have one note. If it has ended in any, it has ended."""
    return {note.id: note for note in sorted(notes, key=lambda note: note.status != "current")}


async def notes_bearing_on(
    stores: Stores, user: UserRef, text: str, limit: int, *, session_id: str = ""
) -> list[Note]:
    """What a reading of this text must know: up to `limit` current notes that match it, the best first, then
    the core, and up to `limit` of the latest that came from the same session.
    """
    search = await NoteSearch.open(stores, user)
    own = [note for note in search.resident if note.sources and note.session_id == session_id][-limit:]
    return [
        *{n.id: n for n in (*await search.current(text, limit), *core_of(search.resident), *own)}.values()
    ]

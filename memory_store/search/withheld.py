"""Keeping what a user has had forgotten out of recall, search and the tools.

The index is not changed. Matches are checked as they are found, so the same holds for unindexed messages,
forks and imports, and a guess can be undone.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from memory_store.language.words import content_words
from memory_store.messages.stored import StoredMessage
from memory_store.notes.blocklist import SENTENCE, Blocklist, ForgottenSubject, Sentence, hashed_terms
from memory_store.search.corpus import Corpus, Indexes
from memory_store.search.passages import searchable, split
from memory_store.search.quotes import speaker_in, words_of
from memory_store.search.segment import Floats
from memory_store.search.traits import ROLES
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.documents import Versioned
from memory_store.storage.stores import Stores

Subjects = tuple[ForgottenSubject, ...]
_CHECKED = 1500
"""So many of the best passages are checked, and no others are found. That is more than recall takes."""
_ENTRIES = ('"forget ', '"hide ', '"sentence ')
_EPOCH = datetime.fromtimestamp(0, UTC)


async def blocklist_of(stores: Stores, transcripts: Iterable[Transcript]) -> Blocklist:
    """What these sessions, and their owner, have had forgotten or removed."""
    docs = [each.doc for each in transcripts]
    users = [await stores.users.get(key) for key in {doc.user for doc in docs if doc.user}]
    return blocklist_in([*docs, *users])


def blocklist_in(docs: Iterable[Versioned]) -> Blocklist:
    # Most records have no such entry, and need not be parsed.
    return Blocklist.of(*(doc.notes() for doc in docs if any(each in doc.record for each in _ENTRIES)))


def without_removed(corpus: Corpus, indexes: Indexes, blocklist: Blocklist, query: str) -> Indexes:
    """Less the user's passages that a removed note came from, unless another of their sentences matches."""
    if not blocklist.sentences:
        return indexes
    users, wanted, going = indexes[corpus.roles[indexes] == ROLES.index("user")], content_words(query), []
    for index in users.tolist():
        quoted, at = corpus.line(index), _time_of(corpus, index)
        name = "" if (speaker := speaker_in(quoted)) == "user" else speaker
        texts = SENTENCE.findall(words_of(quoted))
        rest = [each for each in texts if not blocklist.has_sentence(Sentence.of("user", name, each, at))]
        if len(rest) < len(texts) and wanted.isdisjoint(content_words(". ".join(rest))):
            going.append(index)
    return indexes[~np.isin(indexes, going)]


def _time_of(corpus: Corpus, index: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=int(corpus.passages[index]["at"]))


def withhold(corpus: Corpus, subjects: Subjects, verdicts: dict[int, bool], *scores: Floats) -> None:
    """Set the scores of withheld passages to 0. `verdicts` keeps what is known of this corpus's passages."""
    allowed = np.zeros(corpus.size, bool)
    for each in scores:
        found = np.flatnonzero(each)
        allowed[found[np.argsort(-each[found])[:_CHECKED]]] = True
    if new := [index for index in np.flatnonzero(allowed).tolist() if index not in verdicts]:
        for index, line in zip(new, corpus.lines(np.array(new)), strict=True):
            at, seq, role = _time_of(corpus, index), int(corpus.seqs[index]), ROLES[corpus.roles[index]]
            terms = hashed_terms(line.decode().partition(": ")[2])
            verdicts[index] = any(subject.withholds(at, seq, role, terms) for subject in subjects)
    allowed[[index for index, is_withheld in verdicts.items() if is_withheld]] = False
    for each in scores:
        each[~allowed] = 0


def is_withheld(row: StoredMessage, subjects: Sequence[ForgottenSubject]) -> bool:
    """Whether any passage of the message is."""
    text, role = searchable(content := row.content), content.role
    passages = (hashed_terms(text[start:end]) for start, end in split(text))
    return any(
        subject.withholds(row.said, row.seq, role, terms) for terms in passages for subject in subjects
    )

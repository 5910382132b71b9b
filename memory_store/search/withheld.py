"""Keeping what a user has had forgotten out of recall, search and the tools.

The index is not changed. Matches are checked as they are found, so the same holds for unindexed messages,
forks and imports, and a guess can be undone.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from memory_store.messages.stored import StoredMessage
from memory_store.notes.blocklist import Blocklist, ForgottenSubject, hashed_terms
from memory_store.search.corpus import Corpus
from memory_store.search.passages import searchable, split
from memory_store.search.segment import Floats
from memory_store.search.traits import ROLES
from memory_store.session.transcript import Transcript
from memory_store.storage.stores import Stores

Subjects = tuple[ForgottenSubject, ...]
_CHECKED = 1500
"""So many of the best passages are checked, and no others are found. That is more than recall takes."""
_EPOCH = datetime.fromtimestamp(0, UTC)


async def subjects_of(stores: Stores, transcripts: Iterable[Transcript]) -> Subjects:
    """What these sessions, and their owner, have had forgotten."""
    docs = [each.doc for each in transcripts]
    users = [await stores.users.get(key) for key in {doc.user for doc in docs if doc.user}]
    # Most records have no such entry, and need not be parsed.
    records = [doc.notes() for doc in (*docs, *users) if '"forget ' in doc.record or '"hide ' in doc.record]
    return Blocklist.of(*records).subjects


def withhold(corpus: Corpus, subjects: Subjects, verdicts: dict[int, bool], *scores: Floats) -> None:
    """Set the scores of withheld passages to 0. `verdicts` keeps what is known of this corpus's passages."""
    allowed = np.zeros(corpus.size, bool)
    for each in scores:
        found = np.flatnonzero(each)
        allowed[found[np.argsort(-each[found])[:_CHECKED]]] = True
    if new := [index for index in np.flatnonzero(allowed).tolist() if index not in verdicts]:
        for index, line in zip(new, corpus.lines(np.array(new)), strict=True):
            passage, role = corpus.passages[index], ROLES[corpus.roles[index]]
            at, seq = _EPOCH + timedelta(milliseconds=int(passage["at"])), int(passage["seq"])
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

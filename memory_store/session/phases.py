"""The phases of a session: how what Redis holds of it stands to what MongoDB holds. No I/O.

    COLD --append or read--> NEW ------archive-----> CURRENT --idle, expires--> COLD
    COLD --append or read--> UNVERIFIED --rebuild--> CURRENT
    CURRENT --a summary, pin or erasure in MongoDB, or Redis comes back older--> BEHIND --rebuild--> CURRENT
    CURRENT --MongoDB comes back older--> AHEAD --rebuild--> CURRENT
    any --delete--> DELETED --rebuild--> COLD, or CURRENT if it was appended to since

Appends are taken in every phase. Every decision on whether the stores agree is made with `phase_of`.
"""

from enum import Enum, auto

from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.redis.state import SessionState


class Phase(Enum):
    COLD = auto()
    """Redis doesn't hold it."""
    NEW = auto()
    """Only Redis knows of it."""
    UNVERIFIED = auto()
    """Redis took it for new, but MongoDB has it. Its owner and the seqs of its appends are provisional."""
    CURRENT = auto()
    """Redis has all that it must show of MongoDB, and perhaps appends that follow it."""
    BEHIND = auto()
    """MongoDB has a revision or messages that Redis doesn't know of."""
    AHEAD = auto()
    """Redis has seen more of MongoDB than the document shows: it changed after it was read, or was lost."""
    DELETED = auto()
    """It was deleted after Redis took it in."""

    @property
    def needs_rebuild(self) -> bool:
        """Whether Redis holds something that MongoDB has outdated."""
        return self in (Phase.UNVERIFIED, Phase.BEHIND, Phase.DELETED)

    @property
    def can_archive(self) -> bool:
        """Whether the pending appends can go to MongoDB under the seqs that they have."""
        return self in (Phase.NEW, Phase.CURRENT)


def phase_of(state: SessionState | None, doc: SessionDoc) -> Phase:
    if state is None:
        return Phase.COLD
    if not state.verified:
        if not doc.stored:
            return Phase.NEW
        return Phase.UNVERIFIED if int(state.cached_at) > doc.erasure.deleted else Phase.DELETED
    if state.generation != doc.generation:
        return Phase.DELETED
    if state.revision < doc.shown_revision or state.archived < doc.last_seq:
        return Phase.BEHIND
    if state.revision > doc.revision or state.archived > doc.last_seq:
        return Phase.AHEAD
    return Phase.CURRENT


def is_ready(state: SessionState, user: str, agent: str = "") -> bool:
    """Whether a read can go by Redis alone: the state is verified, and has its owner's notes.

    A `user` or an `agent` that names a session which has none claims it, and MongoDB must record that.
    """
    if agent and not state.agent:
        return False
    return state.verified and (state.has_user_notes if state.owner else not user)

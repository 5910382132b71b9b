"""Every error that the client raises."""


class MemoryStoreError(Exception):
    """Base of all errors of this package."""


class InvalidInput(MemoryStoreError, ValueError):
    """An argument was refused, and nothing was stored."""


class Unavailable(MemoryStoreError):
    """Redis or MongoDB did not answer in time. The call may be tried again."""


class Contended(Unavailable):
    """A change lost every one of its races with others."""

    def __init__(
        self, message: str = "too many concurrent changes to one session or user: try again"
    ) -> None:
        super().__init__(message)


class Unreadable(Unavailable):
    """A store is up, but what it holds for a session is damaged or from a newer release."""


class Damaged(Unreadable):
    """What a store holds for a session is not what any release writes. The session can still be deleted."""


class Conflict(MemoryStoreError):
    """An idempotency key came with other messages, or the session no longer holds what the call expects."""


class SessionDeleted(Conflict):
    """A reply came after its session was deleted. Unlike a lost race, trying again won't store it."""


class Forbidden(MemoryStoreError):
    """The session belongs to another user, or the caller may not make this change."""


class BudgetTooSmall(MemoryStoreError):
    """Instructions, tools and pins leave no room for the conversation."""


class BacklogFull(MemoryStoreError):
    """Redis has no room until more has been archived, and nothing was stored."""


class LargerThanLimit(BacklogFull):
    """The append alone is over its namespace's `max_bytes`, so waiting won't make room for it."""


class FlushTimeout(MemoryStoreError, TimeoutError):
    """The workers did not finish in time. Their work goes on."""

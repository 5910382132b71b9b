"""How an embedder fails."""

from memory_store.errors import Unavailable


class Refused(Unavailable):
    """The endpoint will never take this request as it is: for one of its texts, its size, or the account."""


class Busy(Unavailable):
    """The endpoint has asked for a pause."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after

"""How the first release read a file, so that what it stored is recognized when the file comes again.

It stored a message with all of the log's fields in it, and knew fewer names for a session and a time.
"""

from datetime import datetime

from memory_worker.transfer.readers.model import FileEntry, Row
from memory_worker.transfer.readers.times import FIRST_YEAR, iso_or_unix

SESSION_KEYS = ("session_id", "conversation_id")
"""These still come before any other name, so that sessions keep their ids."""
_TIME_KEYS = ("at", "timestamp", "created_at", "create_time")


def entry(row: Row) -> FileEntry | None:
    """None for a row that it refused. A ShareGPT turn is still to be converted."""
    return FileEntry(message=row, at=_time(row)) if "role" in row or "from" in row else None


def _time(row: Row) -> datetime | None:
    times = (iso_or_unix(row[key]) for key in _TIME_KEYS if key in row)
    return next((at for at in times if at and FIRST_YEAR <= at.year < 9999), None)

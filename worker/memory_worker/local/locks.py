"""File locks that the kernel releases when their last holder dies, so that none is ever stale."""

import fcntl
import time
from pathlib import Path
from typing import IO


def acquire(path: Path, *, wait: float = 0) -> IO[bytes] | None:
    """Lock `path` until the returned file is closed, or return None if it stays taken for `wait` seconds.

    A child process that inherits the file holds the lock too.
    """
    file = path.open("ab")
    deadline = time.monotonic() + wait
    try:
        while not _try_lock(file, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                file.close()
                return None
            time.sleep(0.05)
    except BaseException:
        file.close()
        raise
    return file


def read_if_held(path: Path) -> bytes | None:
    """The file's content, provided that a live process has locked it."""
    try:
        with path.open("rb") as file:
            # Probing with a shared lock keeps two readers from taking each other for the holder.
            return None if _try_lock(file, fcntl.LOCK_SH) else file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _try_lock(file: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

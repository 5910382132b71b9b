"""Ending a command with one line that names the cause."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from memory_worker.cli.output import say


class CommandError(Exception):
    """A command can't go on. The message is written for the user."""


@contextmanager
def reported() -> Iterator[None]:
    """Anything that isn't caught here is a bug, and keeps its traceback."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        _leave("interrupted", 130)
    except BrokenPipeError:
        _leave("the output was closed before everything was written", 141)
    except OSError as error:
        cause = error.strerror or str(error) or type(error).__name__
        _leave(f"{error.filename}: {cause}" if error.filename else cause)
    except CommandError as error:
        _leave(str(error))
    except Exception as error:
        if not type(error).__module__.startswith("memory_"):  # --help ends this way, and must be quick
            raise
        from memory_store import MemoryStoreError
        from memory_worker.local import LocalError
        from memory_worker.transfer.readers import BadFile

        if isinstance(error, MemoryStoreError | LocalError | BadFile):
            _leave(str(error))
        raise


def _leave(cause: str, status: int = 1) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:  # or the interpreter would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    with suppress(OSError):
        say(f"memory-store: {cause}")
    raise SystemExit(status)

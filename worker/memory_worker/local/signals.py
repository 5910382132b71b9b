"""Turning termination signals into an orderly exit."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind `with` blocks as Ctrl-C does, so that workers stop before servers.

    A signal that is already handled or ignored, as under `nohup`, is left alone.
    """
    taken: list[signal.Signals] = []
    if threading.current_thread() is threading.main_thread():
        taken = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) is signal.SIG_DFL]

    def leave(number: int, frame: FrameType | None) -> None:
        # A closing terminal sends SIGHUP more than once, which must not cut the cleanup short.
        for each in taken:
            signal.signal(each, lambda *_: None)
        raise SystemExit(128 + number)

    for each in taken:
        signal.signal(each, leave)
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)

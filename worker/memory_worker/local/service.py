"""The life cycle that local servers and workers share."""

import os
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import IO, Self

from memory_worker.local.child import Child
from memory_worker.local.errors import LocalError

_START_SECONDS = 120
_LOG_ROTATE_BYTES = 16 * 1024 * 1024
_TAIL_LINES = 12
_TAIL_WIDTH = 400


class Service(ABC):
    """A process that can be started, stopped and started again. As a context manager it runs inside."""

    name: str

    def __init__(self, log: Path) -> None:
        self.log = log
        self._child: Child | None = None
        self._log_start = 0

    @abstractmethod
    def _spawn(self, output: IO[bytes]) -> Child: ...

    @abstractmethod
    def _is_ready(self) -> bool: ...

    @property
    def pid(self) -> int:
        """The process id of the current or last run."""
        if self._child is None:
            raise LocalError(f"{self.name} has not been started.")
        return self._child.process.pid

    @property
    def returncode(self) -> int | None:
        """How the last run ended, negative for a signal, or None if none has."""
        return None if self._child is None else self._child.process.poll()

    @property
    def running(self) -> bool:
        return self._child is not None and self.returncode is None

    def start(self, *, wait: bool = True) -> Self:
        """Start the process unless it is running, and wait until it is ready."""
        if not self.running:
            self.kill()  # A run that died by itself has left its guard.
            try:
                with self._open_log() as output:
                    self._child = self._spawn(output)
            except OSError as error:
                raise LocalError(f"Could not start {self.name}: {error}") from error
        if wait:
            try:
                self.wait_until_ready()
            except BaseException:
                self.kill()
                raise
        return self

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self._is_ready():
            if not self.running:
                raise self._failure(f"exited with status {self.returncode} while starting")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {_START_SECONDS} s")
            time.sleep(0.02)

    def stop(self) -> None:
        """Shut down cleanly with SIGTERM, and wait for the exit."""
        if self._child:
            self._child.stop()

    def kill(self) -> None:
        """Crash the process with SIGKILL, and wait for the exit."""
        if self._child:
            self._child.kill()

    def output(self) -> str:
        """What the current or last run has logged."""
        if not self.log.is_file():
            return ""
        with self.log.open("rb") as file:
            file.seek(self._log_start)
            return file.read().decode(errors="replace")

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def _open_log(self) -> IO[bytes]:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        if self.log.is_file() and self.log.stat().st_size > _LOG_ROTATE_BYTES:
            self.log.replace(self.log.with_name(self.log.name + ".old"))
        output = self.log.open("ab")
        self._log_start = os.fstat(output.fileno()).st_size
        return output

    def _telling_lines(self) -> list[str]:
        return self.output().splitlines()

    def _failure(self, what: str) -> LocalError:
        tail = "\n".join(f"  {line[:_TAIL_WIDTH]}" for line in self._telling_lines()[-_TAIL_LINES:])
        return LocalError(f"{self.name} {what}." + (f" From {self.log}:\n{tail}" if tail else ""))

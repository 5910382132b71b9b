"""Child processes that can be stopped and started again, and that never outlive this one."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import IO, Self

import psutil

_GUARD = Path(__file__).with_name("guard.py")
_GRACE_SECONDS = 30.0
_START_SECONDS = 120
_LOG_ROTATE_BYTES = 16 * 1024 * 1024
_TAIL_LINES = 12
_TAIL_WIDTH = 400


class LocalError(Exception):
    """A local server or worker could not be installed or started. The message is written for the user."""


class Child:
    """Runs a command in a process group of its own, led by a guard (see guard.py).

    The separate group also keeps a terminal's Ctrl-C from reaching the command, which leaves the
    parent to stop its children in the right order.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        stdout: IO[bytes],
        stderr: int | None = subprocess.STDOUT,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        inherit: Sequence[IO[bytes]] = (),
    ) -> None:
        watched, held = os.pipe()
        try:
            # The guard comes first, so that the command is never without one.
            self._guard = subprocess.Popen(
                [sys.executable, "-I", "-S", _GUARD, str(os.getpid()), str(watched), str(_GRACE_SECONDS)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[watched],
                process_group=0,
            )
            try:
                self.process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    env=env,
                    cwd=cwd,
                    pass_fds=[held, *(file.fileno() for file in inherit)],
                    process_group=self._guard.pid,
                )
            except BaseException:
                self._end_group()
                raise
        finally:
            os.close(watched)
            os.close(held)

    def stop(self) -> None:
        """Ask the command to end, and kill it if it doesn't or if the wait is interrupted."""
        try:
            self.process.terminate()
            self.process.send_signal(signal.SIGCONT)  # A paused process can't act on SIGTERM.
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_GRACE_SECONDS)
        finally:
            self.kill()

    def kill(self) -> None:
        """SIGKILL the command and whatever it started."""
        self._end_group()
        self.process.kill()
        self.process.wait()

    def _end_group(self) -> None:
        # Until the guard is reaped its pid can't be reused, so this signals our group and no other.
        if self._guard.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.wait()
        if self._guard.stdin:
            self._guard.stdin.close()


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

    def _lines_on_failure(self) -> list[str]:
        return self.output().splitlines()

    def _failure(self, what: str) -> LocalError:
        tail = "\n".join(f"  {line[:_TAIL_WIDTH]}" for line in self._lines_on_failure()[-_TAIL_LINES:])
        return LocalError(f"{self.name} {what}." + (f" From {self.log}:\n{tail}" if tail else ""))


class WorkerProcess(Service):
    """One worker. It counts as ready once it has connected to a server.

    `env` is added to this process's environment. Output is appended to the file `log`, by default a
    temporary one that lasts as long as this object. Given an empty folder as `isolated_in`, it runs there,
    and takes no settings but `env`.
    """

    name = "memory-store worker"

    def __init__(
        self,
        redis_url: str,
        mongo_url: str,
        env: Mapping[str, str] | None = None,
        log: str | os.PathLike[str] | None = None,
        isolated_in: Path | None = None,
    ) -> None:
        if log is None:
            descriptor, log = tempfile.mkstemp(prefix="memory-worker-", suffix=".log")
            os.close(descriptor)
            weakref.finalize(self, Path(log).unlink, missing_ok=True)
        super().__init__(Path(log))
        self._folder = isolated_in
        # URLs may hold passwords, so they stay off the command line.
        self.env = {**(env or {}), "MEMORY_REDIS_URL": redis_url, "MEMORY_MONGO_URL": mongo_url}

    def _spawn(self, output: IO[bytes]) -> Child:
        # -P keeps the current folder off sys.path, where a user's modules could shadow ours.
        command = [sys.executable, "-P", "-m", "memory_worker", "worker"]
        env = {k: v for k, v in os.environ.items() if not (self._folder and k.upper().startswith("MEMORY_"))}
        env |= {"PYTHONUNBUFFERED": "1", **self.env}
        return Child(command, stdout=output, env=env, cwd=self._folder)

    def _is_ready(self) -> bool:
        try:
            connections = psutil.Process(self.pid).net_connections("tcp")
        except psutil.Error:
            return False
        return any(each.status == psutil.CONN_ESTABLISHED for each in connections)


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

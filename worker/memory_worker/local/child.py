"""A child process that can't outlive this one."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

_GUARD = Path(__file__).with_name("guard.py")
_GRACE_SECONDS = 30.0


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

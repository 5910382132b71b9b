"""`memory-store worker` as a child process."""

import os
import sys
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import psutil

from memory_worker.local.child import Child
from memory_worker.local.service import Service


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

"""redis-server and mongod on loopback."""

import os
import re
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Self

from memory_worker.local import locks
from memory_worker.local.child import Child
from memory_worker.local.errors import LocalError
from memory_worker.local.ports import HOST, free_port
from memory_worker.local.programs import find_program
from memory_worker.local.service import Service

_HANDOVER_SECONDS = 10
_PORT_TRIES = 5


class Server(Service):
    """A server with its data in `data_dir`. It keeps its port, a free one by default, across restarts.

    `extra_args` go on its command line, and override the defaults of the same name.
    """

    _scheme: str
    _ready_line: str

    def __init__(
        self, data_dir: str | os.PathLike[str], port: int | None = None, extra_args: Sequence[str] = ()
    ) -> None:
        if port is not None and not 0 < port < 65536:
            raise LocalError(f"The port of {self.name} must be from 1 to 65535, not {port}.")
        self.data_dir = Path(data_dir).absolute()
        self.port = port or free_port()
        self.extra_args = tuple(extra_args)
        self._may_change_port = port is None
        super().__init__(self.data_dir / f"{self.name}.log")

    @abstractmethod
    def _arguments(self) -> list[str]: ...

    @property
    def url(self) -> str:
        return f"{self._scheme}://{HOST}:{self.port}"

    def start(self, *, wait: bool = True) -> Self:
        tries = _PORT_TRIES if self._may_change_port else 1
        while True:
            try:
                super().start(wait=wait)
            except LocalError as error:
                if "Address already in use" not in self.output():
                    raise
                tries -= 1
                if not tries:
                    raise LocalError(f"{self.name} can't start: port {self.port} is in use.") from error
                # Someone took the port between our choosing it and the server's bind.
                self.port = free_port()
            else:
                self._may_change_port = False
                return self

    def _spawn(self, output: IO[bytes]) -> Child:
        program = find_program(self.name)
        # The server inherits this lock. After its parent is killed it takes a moment to shut down,
        # and a successor must not open the same files meanwhile.
        lock = locks.acquire(self.data_dir / f"{self.name}.owner", wait=_HANDOVER_SECONDS)
        if lock is None:
            raise LocalError(f"Another {self.name} is using {self.data_dir}.")
        with lock:
            return Child([program, *self._arguments()], stdout=output, inherit=[lock])

    def _is_ready(self) -> bool:
        # Unlike a ping, the log can't be another server's answer, and needs no password or certificate.
        return self._ready_line in self.output() and self.running


class RedisServer(Server):
    """Redis with an append-only file and no eviction."""

    name = "redis-server"
    _scheme = "redis"
    _ready_line = "Ready to accept connections"

    def _arguments(self) -> list[str]:
        return [
            *("--bind", HOST, "--port", str(self.port), "--dir", str(self.data_dir)),
            *("--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction"),
            *self.extra_args,
        ]


class MongoServer(Server):
    """A standalone MongoDB with a cache of 256 MB, where its own default is half the machine's memory."""

    name = "mongod"
    _scheme = "mongodb"
    _ready_line = "Waiting for connections"

    def _arguments(self) -> list[str]:
        defaults = [
            f"--bind_ip={HOST}",
            f"--port={self.port}",
            f"--dbpath={self.data_dir}",
            "--wiredTigerCacheSizeGB=0.25",
            "--nounixsocket",
            "--quiet",
        ]
        # mongod refuses an option that is given twice.
        given = {argument.partition("=")[0] for argument in self.extra_args}
        return [*(each for each in defaults if each.partition("=")[0] not in given), *self.extra_args]

    def _telling_lines(self) -> list[str]:
        # After the error comes a page of shutdown steps, which would push it out of the tail.
        lines = super()._telling_lines()
        return [line for line in lines if re.search(r'"s":"[EF]"', line)] or lines

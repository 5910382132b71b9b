"""redis-server and mongod on loopback, and the pair of them that `memory-store dev` keeps."""

import fcntl
import json
import math
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Self

import platformdirs

from memory_worker.local.process import Child, LocalError, Service, exit_on_signals

HOST = "127.0.0.1"
_HANDOVER_SECONDS = 10
_PORT_TRIES = 5
# Below the range that kernels give to outgoing connections, one of which could otherwise
# take a server's port while it is being restarted.
_SERVER_PORTS = range(10_000, 27_000)
# Capped, because a new major version may refuse the data that `dev` has kept.
_PACKAGES = {"redis-server": "redis-server >=7,<9", "mongod": "mongodb >=7,<9"}
_DEV_URLS = "dev.json"
# The standard ports, or the next free ones, so that a backend's URLs stay the same from run to run.
_REDIS_PORTS = range(6379, 6479)
_MONGO_PORTS = range(27017, 27117)
_given_lately = deque[int](maxlen=100)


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
        lock = _lock(self.data_dir / f"{self.name}.owner", wait=_HANDOVER_SECONDS)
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

    def _lines_on_failure(self) -> list[str]:
        # After the error comes a page of shutdown steps, which would push it out of the tail.
        lines = super()._lines_on_failure()
        return [line for line in lines if re.search(r'"s":"[EF]"', line)] or lines


def free_port() -> int:
    """Any port that is free right now. A caller may ask for several before it binds any, so they differ."""
    # Not the module's generator: test processes that seed it would all pick the same port.
    ports = random.SystemRandom().sample(_SERVER_PORTS, 200)
    _given_lately.append(port := first_free(each for each in ports if each not in _given_lately))
    return port


def first_free(ports: Iterable[int]) -> int:
    for port in ports:
        if _is_free(port):
            return port
    raise LocalError(f"Found no free port on {HOST}.")


def _is_free(port: int) -> bool:
    # BSD kernels let a loopback bind shadow a server on all addresses, so both are tried. Nothing listens.
    for host in (HOST, ""):
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((host, port))
            except OSError:
                return False
    return True


def _folder(variable: str, default: Callable[[str], Path]) -> Path:
    chosen = os.environ.get(variable)
    return Path(chosen).expanduser().absolute() if chosen else default("memory-store")


def find_program(name: str) -> str:
    """The path of `redis-server` or `mongod`, on PATH or else in the cache, where it is installed once."""
    if (found := shutil.which(name)) and not _is_old_redis(found):
        return found
    prefix = _folder("MEMORY_CACHE_DIR", platformdirs.user_cache_path) / name
    program = prefix / "bin" / name
    # Conda packages embed their prefix, so it can't be built aside and renamed: a marker says it is whole.
    marker = prefix / ".complete"
    if marker.exists() and program.exists():
        return str(program)

    prefix.parent.mkdir(parents=True, exist_ok=True)
    lock_path = prefix.parent / "install.lock"
    lock = _lock(lock_path)
    while lock is None:
        print("Waiting for another process that is installing the servers ...", file=sys.stderr)
        lock = _lock(lock_path, wait=math.inf)
    with lock:
        if not (marker.exists() and program.exists()):
            shutil.rmtree(prefix, ignore_errors=True)
            _install(name, prefix, lock)
            marker.touch()
    return str(program)


def _is_old_redis(program: str) -> bool:
    """Several Linux distributions still ship Redis 6."""
    if Path(program).name != "redis-server":
        return False
    try:
        said = subprocess.run([program, "--version"], capture_output=True, check=False, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False  # starting it will tell why
    return bool(re.search(rb" v=[1-6]\.", said))


def _install(name: str, prefix: Path, lock: IO[bytes]) -> None:
    channel = os.environ.get("MEMORY_CONDA_CHANNEL") or "conda-forge"
    source = "conda-forge" if channel == "conda-forge" else "MEMORY_CONDA_CHANNEL"  # A URL may hold a token.
    why = "on PATH is older than version 7" if shutil.which(name) else "is not on PATH"
    print(f"{name} {why}. Installing it once from {source} into {prefix} ...", file=sys.stderr)
    with ExitStack() as stack:
        downloads = stack.enter_context(tempfile.TemporaryDirectory(prefix="downloads-", dir=prefix.parent))
        cause = stack.enter_context(tempfile.TemporaryFile())
        script = [sys.executable, "-P", str(Path(__file__).with_name("conda.py"))]
        command = [*script, channel, _PACKAGES[name], str(prefix), downloads]
        child = Child(command, stdout=cause, stderr=None, inherit=[lock])
        stack.callback(child.kill)
        if status := child.process.wait():
            cause.seek(0)
            reason = " ".join(cause.read().decode(errors="replace").split()) or f"exit status {status}"
            raise LocalError(
                f"Could not install {name} from {source}: {reason}\n"
                f"Check the network, or put {name} on PATH, or set MEMORY_CONDA_CHANNEL to a mirror."
            )


def data_dir() -> Path:
    """Where `dev` keeps its data: MEMORY_DATA_DIR, or the user's data folder."""
    return _folder("MEMORY_DATA_DIR", platformdirs.user_data_path)


def find_dev() -> tuple[str, str] | None:
    """The Redis and MongoDB URLs of the running `dev`, if there is one."""
    content = _read_if_locked(data_dir() / _DEV_URLS)
    if content is None:
        return None
    state = json.loads(content)
    return state["redis_url"], state["mongo_url"]


@contextmanager
def dev_servers(
    *, redis_port: int | None = None, mongo_port: int | None = None
) -> Iterator[tuple[RedisServer, MongoServer]]:
    """Run both servers on the data in `data_dir()`, where `find_dev` finds them.

    Inside the block SIGTERM and SIGHUP raise SystemExit, so that workers started there stop first.
    """
    folder = data_dir()
    with exit_on_signals(), _claim(folder), ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder / "redis", redis_port or first_free(_REDIS_PORTS)))
        mongo = stack.enter_context(MongoServer(folder / "mongo", mongo_port or first_free(_MONGO_PORTS)))
        stack.enter_context(_announce(folder, redis.url, mongo.url))
        yield redis, mongo


def _claim(folder: Path) -> IO[bytes]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = _lock(folder / "dev.lock")
    except OSError as error:
        raise LocalError(f"Can't keep data in {folder}: {error.strerror}. Set MEMORY_DATA_DIR.") from error
    if lock is None:
        urls = find_dev()
        where = f" ({', '.join(urls)})" if urls else ""
        raise LocalError(
            f"memory-store dev is already running on {folder}{where}. "
            "Use that one, stop it, or set MEMORY_DATA_DIR to run another."
        )
    return lock


@contextmanager
def _announce(folder: Path, redis_url: str, mongo_url: str) -> Iterator[None]:
    # The file is whole and locked before it gets its name. One that a killed `dev` left is not locked.
    draft = folder / f"{_DEV_URLS}.new"
    draft.write_text(json.dumps({"redis_url": redis_url, "mongo_url": mongo_url}), encoding="utf-8")
    lock = _lock(draft)
    if lock is None:
        raise LocalError(f"Another process has locked {draft}.")
    with lock:
        state = draft.replace(folder / _DEV_URLS)
        try:
            yield
        finally:
            state.unlink(missing_ok=True)


def _lock(path: Path, *, wait: float = 0) -> IO[bytes] | None:
    """Lock `path` until the returned file is closed, or return None if it stays taken for `wait` seconds.

    A child process that inherits the file holds the lock too. The kernel releases it when all holders die.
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


def _read_if_locked(path: Path) -> bytes | None:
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

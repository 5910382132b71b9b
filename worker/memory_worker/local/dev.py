"""The servers of `memory-store dev`: where they keep their data, and how other commands find them."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import platformdirs

from memory_worker.local import locks
from memory_worker.local.errors import DevAlreadyRunning, LocalError
from memory_worker.local.ports import first_free
from memory_worker.local.servers import MongoServer, RedisServer
from memory_worker.local.signals import exit_on_signals

_STATE = "dev.json"
# The standard ports, or the next free ones, so that a backend's URLs stay the same from run to run.
_REDIS_PORTS = range(6379, 6479)
_MONGO_PORTS = range(27017, 27117)


def data_dir() -> Path:
    """Where `dev` keeps its data: MEMORY_DATA_DIR, or the user's data folder."""
    chosen = os.environ.get("MEMORY_DATA_DIR")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("memory-store")


def find_dev() -> tuple[str, str] | None:
    """The Redis and MongoDB URLs of the running `dev`, if there is one."""
    content = locks.read_if_held(data_dir() / _STATE)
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
        lock = locks.acquire(folder / "dev.lock")
    except OSError as error:
        raise LocalError(f"Can't keep data in {folder}: {error.strerror}. Set MEMORY_DATA_DIR.") from error
    if lock is None:
        urls = find_dev()
        where = f" ({', '.join(urls)})" if urls else ""
        raise DevAlreadyRunning(
            f"memory-store dev is already running on {folder}{where}. "
            "Use that one, stop it, or set MEMORY_DATA_DIR to run another."
        )
    return lock


@contextmanager
def _announce(folder: Path, redis_url: str, mongo_url: str) -> Iterator[None]:
    # The file is whole and locked before it gets its name. One that a killed `dev` left is not locked.
    draft = folder / f"{_STATE}.new"
    draft.write_text(json.dumps({"redis_url": redis_url, "mongo_url": mongo_url}), encoding="utf-8")
    lock = locks.acquire(draft)
    if lock is None:
        raise LocalError(f"Another process has locked {draft}.")
    with lock:
        state = draft.replace(folder / _STATE)
        try:
            yield
        finally:
            state.unlink(missing_ok=True)

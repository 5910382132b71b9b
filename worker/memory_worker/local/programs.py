"""Finding the server programs: on PATH, or else in the user's cache, where they are installed once."""

import math
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import platformdirs

from memory_worker.local import locks
from memory_worker.local.child import Child
from memory_worker.local.errors import LocalError

# Capped, because a new major version may refuse the data that `dev` has kept.
_PACKAGES = {"redis-server": "redis-server >=7,<9", "mongod": "mongodb >=7,<9"}


def cache_dir() -> Path:
    """Where downloaded servers are kept: MEMORY_CACHE_DIR, or the user's cache folder."""
    chosen = os.environ.get("MEMORY_CACHE_DIR")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("memory-store")


def find_program(name: str) -> str:
    """The path of `redis-server` or `mongod`, after installing it if need be."""
    if found := shutil.which(name):
        return found
    prefix = cache_dir() / name
    program = prefix / "bin" / name
    # Conda packages embed their prefix, so it can't be built aside and renamed: a marker says it is whole.
    marker = prefix / ".complete"
    if marker.exists() and program.exists():
        return str(program)

    prefix.parent.mkdir(parents=True, exist_ok=True)
    lock_path = prefix.parent / "install.lock"
    lock = locks.acquire(lock_path)
    while lock is None:
        print("Waiting for another process that is installing the servers ...", file=sys.stderr)
        lock = locks.acquire(lock_path, wait=math.inf)
    with lock:
        if not (marker.exists() and program.exists()):
            shutil.rmtree(prefix, ignore_errors=True)
            _install(name, prefix, lock)
            marker.touch()
    return str(program)


def _install(name: str, prefix: Path, lock: IO[bytes]) -> None:
    channel = os.environ.get("MEMORY_CONDA_CHANNEL") or "conda-forge"
    source = "conda-forge" if channel == "conda-forge" else "MEMORY_CONDA_CHANNEL"  # A URL may hold a token.
    print(f"{name} is not on PATH. Installing it once from {source} into {prefix} ...", file=sys.stderr)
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

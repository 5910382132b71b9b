"""Real Redis, MongoDB and workers as child processes, for `demo`, `dev`, tests and benchmarks."""

from memory_worker.local.dev import data_dir, dev_servers, find_dev
from memory_worker.local.errors import DevAlreadyRunning, LocalError
from memory_worker.local.ports import free_port
from memory_worker.local.servers import MongoServer, RedisServer
from memory_worker.local.signals import exit_on_signals
from memory_worker.local.workers import WorkerProcess

__all__ = [
    "DevAlreadyRunning",
    "LocalError",
    "MongoServer",
    "RedisServer",
    "WorkerProcess",
    "data_dir",
    "dev_servers",
    "exit_on_signals",
    "find_dev",
    "free_port",
]

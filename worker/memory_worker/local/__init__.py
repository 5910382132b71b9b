"""Real Redis, MongoDB and workers as child processes, for `demo`, `dev`, tests and benchmarks."""

from memory_worker.local.process import LocalError, WorkerProcess, exit_on_signals
from memory_worker.local.servers import MongoServer, RedisServer, free_port

__all__ = ["LocalError", "MongoServer", "RedisServer", "WorkerProcess", "exit_on_signals", "free_port"]

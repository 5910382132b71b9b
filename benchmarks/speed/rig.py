"""The servers, the scripted model and the processes that the measures share."""

import asyncio
import json
import re
import socket
import statistics
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

import psutil
from pymongo import MongoClient
from redis.asyncio import Redis

from benchmarks.speed.talk import Round
from memory_store import Memory, Policy
from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection
from memory_store.storage.redis.work import Work
from memory_worker.local import MongoServer, RedisServer, WorkerProcess, free_port
from tests.support.llm import ScriptedLLM

BUDGET = 4000
Timed = Callable[[], Awaitable[object]]


class Listener(NamedTuple):
    process: psutil.Process
    port: int


@dataclass
class Rig:
    redis_url: str
    mongo_url: str
    redis: Redis
    llm: ScriptedLLM
    folder: Path
    quick: bool

    def size(self, full: int) -> int:
        """A count, cut to a tenth in a quick run."""
        return max(full // 10, 1) if self.quick else full

    def memory(self, budget: int = BUDGET) -> Memory:
        return Memory(self.redis_url, self.mongo_url, policy=Policy(max_tokens=budget))

    @contextmanager
    def worker(self, *, llm: bool = False) -> Iterator[WorkerProcess]:
        env = {"MEMORY_LLM_MODEL": "m", "MEMORY_LLM_BASE_URL": self.llm.url, "MEMORY_LLM_API_KEY": "none"}
        folder = Path(mkdtemp(dir=self.folder))
        with WorkerProcess(self.redis_url, self.mongo_url, env if llm else {}, isolated_in=folder) as worker:
            yield worker

    def server(self, **settings: str) -> AbstractAsyncContextManager[Listener]:
        port = free_port()
        stores = {"MEMORY_REDIS_URL": self.redis_url, "MEMORY_MONGO_URL": self.mongo_url}
        command = [sys.executable, "-m", "memory_worker", "serve", "--port", str(port)]
        return self.listening(command, port, env=stores | settings, cwd=self.folder)

    @asynccontextmanager
    async def listening(self, command: list[str], port: int, **options: Any) -> AsyncIterator[Listener]:
        """A command's process, once it listens on the port."""
        process = await asyncio.create_subprocess_exec(*command, stdout=DEVNULL, stderr=DEVNULL, **options)
        try:
            async with asyncio.timeout(60):
                while True:
                    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                        break
                    await asyncio.sleep(0.1)
            yield Listener(psutil.Process(process.pid), port)
        finally:
            process.terminate()
            await process.wait()

    async def empty(self) -> None:
        await self.redis.flushall()
        with MongoClient(self.mongo_url) as client:  # type: ignore[var-annotated]
            client.drop_database("memory_store")

    async def archived(self, pause: float = 0.002) -> None:
        """Wait until MongoDB has journaled every append."""
        while await self.redis.exists(keys.BACKLOG):  # noqa: ASYNC110
            await asyncio.sleep(pause)

    async def settled(self) -> None:
        """Wait until the workers have nothing left to archive, fold or index. Indexing skips its delay."""
        work = Work(Connection(self.redis))
        while await self.redis.exists(*(keys.queue(name).due for name in ("archive", "compact", "index"))):
            for session in await self.redis.zrange(keys.queue("index").due, 0, -1):
                await work.make_due_now(["index"], session.decode())
            await asyncio.sleep(0.25)


def _summary(body: Mapping[str, object]) -> str:
    """One short note, in the form that the asker's prompt demands."""
    note = f"The user asked about order {time.monotonic_ns() % 10**6} and a change of address."
    if "<facts>" in json.dumps(body):
        return f"<facts><fact>{note}</fact></facts>"
    if "response_format" not in body:
        return note
    said = re.search(r"\\n\[\d+\] \w+: ([\w ]+)", json.dumps(body, ensure_ascii=False))
    text = f"The user asked about {said[1]}" if said else note
    return json.dumps(
        {"changes": [{"op": "add", "section": "done", "text": text, "quote": said and said[1]}]}
    )


@asynccontextmanager
async def open_rig(quick: bool) -> AsyncIterator[Rig]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="memory-bench-")))
        redis = stack.enter_context(RedisServer(folder / "redis"))
        mongo = stack.enter_context(MongoServer(folder / "mongo"))
        llm = stack.enter_context(ScriptedLLM(default=_summary))
        async with Redis.from_url(redis.url) as client:
            yield Rig(redis.url, mongo.url, client, llm, folder, quick)


async def load(memory: Memory, session: str, rounds: list[Round]) -> None:
    for start in range(0, len(rounds), 250):
        await memory.append(session, [message for each in rounds[start : start + 250] for message in each])


async def timed(call: Timed) -> float:
    started = time.perf_counter()
    await call()
    return time.perf_counter() - started


def median(samples: list[float]) -> float:
    return statistics.median(samples)


def p99(samples: list[float]) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[-1]


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

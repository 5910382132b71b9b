"""This memory and the peers, through the same exercises."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.speed.contender import Played, play, race
from benchmarks.speed.rig import BUDGET, Rig, progress
from benchmarks.speed.talk import Message, Round, rounds
from memory_store import Memory, tokens

OURS = "memory-store"
PEERS = ("RedisSession", "LangChain", "LlamaIndex")
WRITERS = 8
_ROOT = Path(__file__).parents[2]


class OurSession:
    def __init__(self, memory: Memory, name: str) -> None:
        self._memory, self._name = memory, name

    async def append(self, messages: Round) -> None:
        await self._memory.append(self._name, messages)

    async def context(self) -> object:
        return (await self._memory.context(self._name)).messages

    def plain(self, context: Any) -> list[Message]:
        return list(context)

    async def stored(self) -> list[Message]:
        await self._memory.flush(self._name)
        return [entry.message for entry in (await self._memory.history(self._name, limit=1000)).items]


@dataclass
class Peers:
    """The peers' process, and the times of their calls."""

    process: asyncio.subprocess.Process
    samples: dict[str, list[float]] = field(default_factory=dict)

    async def ask(self, peer: str, session: str, budget: int, talk: list[Round], writers: int = 0) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write(json.dumps([peer, session, budget, writers, talk]).encode() + b"\n")
        if not (reply := await self.process.stdout.readline()):
            raise SystemExit(f"{peer} failed: see the error above")
        return json.loads(reply)

    async def take_turn(self, talk: list[Round]) -> None:
        for peer in PEERS:
            if f"{peer} context" not in self.samples:
                await self.ask(peer, "timed", BUDGET, rounds(50, "timed"))
            played = await self.ask(peer, "timed", BUDGET, talk)
            for call in ("context", "append"):
                self.samples.setdefault(f"{peer} {call}", []).extend(played[call])


def install(environment: Path) -> Path:
    python = environment / "bin" / "python"
    progress(f"Installing the peers into {environment} ...")
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pins = Path(__file__).with_name("peers.txt")
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-r", pins], check=True
    )
    return python


@asynccontextmanager
async def open_peers(rig: Rig, python: Path) -> AsyncIterator[Peers]:
    process = await asyncio.create_subprocess_exec(
        *(python, "-m", "benchmarks.speed.peers", rig.redis_url, rig.mongo_url, rig.llm.url, rig.folder),
        cwd=_ROOT,
        env={"PATH": os.environ["PATH"]},  # no key, and no tracing service
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        limit=1 << 30,
    )
    try:
        yield Peers(process)
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


def _tokens(messages: list[Message]) -> int:
    return sum(4 + tokens.count(message["content"], "o200k_base") for message in messages)


async def conduct(rig: Rig, peers: Peers) -> dict[str, dict[str, int]]:
    """For each memory: rounds that waited for a 1 s model, contexts over budget, and messages lost."""
    count = rig.size(200)
    async with AsyncExitStack() as stack:
        stack.enter_context(rig.worker(llm=True))
        memory = await stack.enter_async_context(rig.memory())
        clients = [await stack.enter_async_context(rig.memory(128_000)) for _ in range(WRITERS)]

        async def played(name: str, session: str, talk: list[Round]) -> Played:
            if name != OURS:
                return Played(**await peers.ask(name, session, BUDGET, talk))
            return await play(OurSession(memory, session), talk)

        found = {}
        for name in (OURS, *PEERS):
            rig.llm.delay, asked = 1.0, len(rig.llm.requests)
            slow = await played(name, "slow", rounds(count, "slow"))
            rig.llm.delay = 0.0
            if name == OURS:
                await memory.flush("slow", until="summarized")
                assert rig.quick or len(rig.llm.requests) > asked, "the worker never called the model"
            pasted = await played(name, "pasted", rounds(count, "pasted", pastes=True))
            # At this budget nothing is due to be summarized away, so whatever is missing was lost.
            shared = rounds(WRITERS * 10, "shared")
            lost = await (
                race([OurSession(client, "shared") for client in clients], shared)
                if name == OURS
                else peers.ask(name, "shared", 128_000, shared, WRITERS)
            )
            found[name] = {
                "rounds": count,
                "waited": sum(a + c >= 1 for a, c in zip(slow["append"], slow["context"], strict=True)),
                "over": sum(_tokens(context) > BUDGET for context in pasted["contexts"]),
                "written": len(shared) * 2,
                "lost": lost,
            }
    return found

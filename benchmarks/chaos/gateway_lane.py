"""A chat app that resends its conversation to a gateway, which runs in the writer's own process.

It asks, regenerates, edits and retries, and its operator erases messages. Its tags differ from those of the
other lanes, since a message that it replaces is not lost.
"""

import asyncio
import random
import re
from contextlib import asynccontextmanager
from itertools import count

import aiohttp

from benchmarks.chaos.lane import persist, read_history
from memory_settings import Settings
from memory_worker.http.server import open_server
from tests.support import llm

BUDGET = 1000
_TAG = re.compile(r"zg\d+g\d+z")


def _tags(messages):
    return [_TAG.search(message["content"])[0] for message in messages]


class GatewayLane:
    def __init__(self, plan, memory, writer, write):
        self.rng = random.Random(f"{plan.seed} gateway {writer}")
        self._plan, self._memory, self._write = plan, memory, write
        self._name, self._prefix, self._numbers = f"app:{writer}", f"zg{writer}g", count()
        self._talk, self._erased = [], []

    @asynccontextmanager
    async def serving(self, redis_url, mongo_url):
        with llm.ScriptedLLM(lambda body: self._text()) as self._model:
            settings = Settings(upstream_url=self._model.url, gateway_policy={"max_tokens": BUDGET})
            async with (
                open_server(settings, redis_url, mongo_url, None, port=0) as url,
                aiohttp.ClientSession(url) as self._http,
            ):
                yield

    def log(self, kind, **fields):
        self._write({"kind": kind, "session": self._name, **fields})

    async def step(self):
        rng, talk = self.rng, self._talk
        move = rng.choice(["ask"] * 6 + ["regenerate", "edit", "erase", "check"] * (len(talk) > 6))
        if move == "erase":
            await self._erase()
        elif move == "check":
            await self.check()
        elif move == "regenerate" and _tags(talk)[-2] not in self._erased:
            del talk[-1]
            await self._complete()
        else:
            del talk[len(talk) - rng.choice([2, 4]) * (move == "edit") :]
            await self._ask()

    async def check(self):
        """After a turn that had memory, the session must hold the chat. Its last reply may come later."""

        async def settled():
            while not await self._ask():  # noqa: ASYNC110
                await asyncio.sleep(0.5)

        await asyncio.wait_for(settled(), self._plan.patience)
        stored = [
            entry["message"] for entry in await self._persist(lambda: read_history(self._memory, self._name))
        ]
        self.log("gateway_history", stored=_tags(stored), talk=_tags(self._talk), erased=self._erased)

    def _text(self):
        words = self.rng.choices(["parcel", "bridge", "storm", "订单", "退款"], k=self.rng.randint(2, 40))
        return f"{self._prefix}{next(self._numbers)}z {' '.join(words)}"

    def _persist(self, call):
        return persist(call, self._plan.patience, self.log)

    async def _ask(self):
        self._talk.append({"role": "user", "content": self._text()})
        return await self._complete()

    async def _complete(self):
        """Returns whether the turn had memory."""
        if self.rng.random() < 0.1:
            self._model.replies.append(llm.server_error())
        headers, talk = {"X-Session-Id": self._name, "X-User-Id": self._name}, self._talk
        while True:
            is_to_fail = bool(self._model.replies)
            async with self._http.post(
                "/v1/chat/completions", json={"messages": talk}, headers=headers
            ) as got:
                body = await got.json()
            if got.status != (500 if is_to_fail else 200):
                raise RuntimeError(f"the gateway answered {got.status}: {body}")
            if not is_to_fail:
                break
        status, sent = got.headers["x-memory-status"], self._model.requests.pop().body["messages"]
        self.log("gateway", status=status, sent=sent, talk=talk, erased=self._erased, limit=BUDGET)
        talk.append({"role": "assistant", "content": body["choices"][0]["message"]["content"]})
        return status == "ok"

    async def _erase(self):
        entries = await self._persist(lambda: read_history(self._memory, self._name))
        if entries := [entry for entry in entries[2:] if entry["message"] in self._talk]:
            entry = self.rng.choice(entries[-8:])
            await self._persist(lambda: self._memory.delete_messages(self._name, [entry["id"]]))
            self._erased += _tags([entry["message"]])

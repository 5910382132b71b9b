"""The peers, each set up as its docs advise. Runs in their environment, and answers a JSON line with one.

python -m benchmarks.speed.peers REDIS_URL MONGO_URL LLM_URL FOLDER
"""

import asyncio
import json
import sys
from functools import cache
from typing import Any

from agents.extensions.memory import RedisSession
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import convert_to_openai_messages
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.mongodb import MongoDBSaver
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import FactExtractionMemoryBlock, Memory
from llama_index.llms.openai import OpenAI
from pymongo import MongoClient
from redis.asyncio import Redis
from sqlalchemy import event
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from benchmarks.speed.contender import play, race
from benchmarks.speed.talk import Message, Round

REDIS_URL, MONGO_URL, LLM_URL, FOLDER = sys.argv[1:]
_TOKENS_A_MESSAGE = 55


class AgentsSession:
    """It has no budget, so it is asked for as many messages as usually fill one."""

    redis = Redis.from_url(REDIS_URL)

    def __init__(self, name: str, budget: int) -> None:
        self._session = RedisSession(name, redis_client=self.redis)
        self._limit = budget // _TOKENS_A_MESSAGE

    async def append(self, messages: Round) -> None:
        await self._session.add_items(messages)

    async def context(self) -> Any:
        return await self._session.get_items(limit=self._limit)

    def plain(self, context: Any) -> list[Message]:
        return list(context)

    async def stored(self) -> list[Message]:
        return self.plain(await self._session.get_items())


class LangChainSession:
    """The steps that an agent takes around its model call: load the thread, summarize if due, save."""

    saver = MongoDBSaver(MongoClient(MONGO_URL), db_name="langchain")

    def __init__(self, name: str, budget: int) -> None:
        model = ChatOpenAI(model="gpt-4o-mini", base_url=LLM_URL, api_key="none")
        trigger = ("tokens", int(budget * 0.7))
        self._middleware = SummarizationMiddleware(model, trigger=trigger, keep=("messages", 10))
        self._agent = create_agent(model, middleware=[self._middleware], checkpointer=self.saver)
        self._thread = {"configurable": {"thread_id": name}}

    async def append(self, messages: Round) -> None:
        await self._agent.aupdate_state(self._thread, {"messages": messages}, as_node="model")

    async def context(self) -> Any:
        state = (await self._agent.aget_state(self._thread)).values
        if update := await self._middleware.abefore_model(state, None):
            await self._agent.aupdate_state(self._thread, update, as_node="model")
            return update["messages"][1:]  # the first is the order to remove the old ones
        return state["messages"]

    def plain(self, context: Any) -> list[Message]:
        return list(convert_to_openai_messages(context))

    async def stored(self) -> list[Message]:
        return self.plain((await self._agent.aget_state(self._thread)).values["messages"])


@cache
def _sqlite() -> AsyncEngine:
    """Its store is SQL. This one never waits for the disk, which favours it."""
    engine = create_async_engine(f"sqlite+aiosqlite:///{FOLDER}/llamaindex.db", connect_args={"timeout": 60})

    @event.listens_for(engine.sync_engine, "connect")
    def tune(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=OFF"):
            connection.cursor().execute(f"PRAGMA {pragma}")

    return engine


class LlamaIndexSession:
    def __init__(self, name: str, budget: int) -> None:
        facts = FactExtractionMemoryBlock(
            llm=OpenAI("gpt-4o-mini", api_base=LLM_URL, api_key="none"), priority=1
        )
        self._memory = Memory.from_defaults(
            name,
            token_limit=budget,
            token_flush_size=budget // 10,
            memory_blocks=[facts],
            async_engine=_sqlite(),
        )

    async def append(self, messages: Round) -> None:
        await self._memory.aput_messages([ChatMessage(**message) for message in messages])

    async def context(self) -> Any:
        return await self._memory.aget()

    def plain(self, context: Any) -> list[Message]:
        return [{"role": message.role.value, "content": message.content or ""} for message in context]

    async def stored(self) -> list[Message]:
        return self.plain(await self._memory.aget_all())


PEERS = {"RedisSession": AgentsSession, "LangChain": LangChainSession, "LlamaIndex": LlamaIndexSession}


async def main() -> None:
    opened = cache(lambda peer, name, budget: PEERS[peer](name, budget))
    for line in sys.stdin:
        peer, name, budget, writers, rounds = json.loads(line)
        if writers:
            reply: object = await race([PEERS[peer](name, budget) for _ in range(writers)], rounds)
        else:
            reply = await play(opened(peer, name, budget), rounds)
        print(json.dumps(reply), flush=True)


asyncio.run(main())

"""What a caller's type checker sees. mypy reads this file, and nothing runs it.

Strict mode reports an `ignore` that isn't needed, so each one stands for an error that must be found.
"""

from typing import assert_type

from anthropic import Anthropic
from anthropic.types import Message
from langchain.agents import create_agent

from memory_store import Context, Hit, SyncMemory
from memory_store.langchain import MemoryMiddleware


def calls(memory: SyncMemory, claude: Anthropic) -> None:
    context = assert_type(memory.context("s", query="q"), Context)
    assert_type(memory.search("q", user_id="u")[0], Hit)
    memory.context("s", max_tokens="many")  # type: ignore[arg-type]
    memory.append("s", [], colour=1)  # type: ignore[call-arg]
    assert_type(claude.messages.create(model="m", max_tokens=1, **context.to_anthropic()), Message)
    create_agent("m", middleware=[MemoryMiddleware(memory)])

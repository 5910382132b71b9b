"""One model call of a LangChain agent: what to store, what to count, and what to send."""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware.types import ModelRequest
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from memory_store.context.result import Context
from memory_store.formats import content_text, without_thinking
from memory_store.integrations.langchain_messages import from_langchain, to_langchain
from memory_store.integrations.langchain_steps import with_whole_steps


def by_name(messages: Sequence[AnyMessage]) -> dict[str, AnyMessage]:
    return dict(zip(_names(messages), messages, strict=True))


def _names(messages: Sequence[AnyMessage]) -> list[str]:
    """Names that last through retries. A result, whose id does not, is named for its call."""
    names: list[str] = []
    asker = None
    for message in messages:
        if isinstance(message, AIMessage):
            asker = message.id
        name = f"{asker} {message.tool_call_id}" if isinstance(message, ToolMessage) else str(message.id)
        names.append(name)
    return names


class Call:
    def __init__(self, request: ModelRequest[Any]) -> None:
        self.request = request
        self.messages = by_name(request.state["messages"])
        """The conversation, as other middleware has rewritten it for the model."""
        # Messages that other middleware adds for this call alone are sent and counted, but not stored.
        self._before: list[AnyMessage] = []
        self._after: list[AnyMessage] = []
        added, asker = self._before, None
        for name, message in zip(_names(request.messages), request.messages, strict=True):
            if isinstance(message, AIMessage):
                asker = message.id
            # LangChain answers an invalid call itself, and only later puts that answer in the state.
            if name in self.messages or (isinstance(message, ToolMessage) and asker in self.messages):
                self.messages[name], added = message, self._after
            else:
                added.append(message)
        system = request.system_message
        self.instructions = (content_text(from_langchain(system)) or None) if system else None
        self.counted = [
            *(tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools),
            *_response_schemas(request.response_format),
            *map(from_langchain, self._before + self._after),
        ]
        """What takes room beside the instructions and the context."""

    @property
    def query(self) -> str | None:
        return next(
            (str(m.text) for m in reversed(self.messages.values()) if isinstance(m, HumanMessage)), None
        )

    def sending(self, context: Context) -> ModelRequest[Any]:
        sent = context.messages
        if self._after:  # no reply will follow the same messages again, as Claude's thinking must
            sent = without_thinking(sent)
        messages = with_whole_steps([to_langchain(message) for message in sent])
        first = messages[0] if messages else None
        system = None
        if isinstance(first, SystemMessage):
            system = self._system(first)
            del messages[0]
        return self.request.override(system_message=system, messages=[*self._before, *messages, *self._after])

    def _system(self, built: SystemMessage) -> SystemMessage:
        """The agent's own system message, with its blocks and their cache marks, and then pins and memory."""
        given = self.request.system_message
        if given is None or self.instructions is None:
            return built
        content = built.content
        if isinstance(given.content, list):
            rest = built.text[len(self.instructions) :].lstrip()
            content = [*given.content, {"type": "text", "text": rest}] if rest else given.content
        return given.model_copy(update={"content": content})


def _response_schemas(response_format: object) -> list[dict[str, Any]]:
    """A response format costs about what its schemas would as tools, which is how many models get it."""
    if response_format is None:
        return []
    if isinstance(response_format, ProviderStrategy):
        specs = [response_format.schema_spec]
    elif isinstance(response_format, ToolStrategy):
        specs = response_format.schema_specs
    else:
        schema: Any = response_format.schema if isinstance(response_format, AutoStrategy) else response_format
        specs = ToolStrategy(schema).schema_specs
    return [
        {
            "type": "function",
            "function": {"name": s.name, "description": s.description, "parameters": s.json_schema},
        }
        for s in specs
    ]

"""An MCP server on one user's memory. The tools are the client's: only their envelope is made here."""

from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server

from memory_store import Memory, MemoryStoreError
from memory_store.codec import printable

_VERSION = version("memory-store")
_MAX_TOKENS = 2000
_INSTRUCTIONS = (
    "Long-term memory of this user. Search it when they refer to something that you don't see. "
    "This conversation is not recorded in it, so remember what should outlast the conversation."
)
# Hosts go by these in deciding which calls need the user's approval.
_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_WRITES = {
    name: types.ToolAnnotations(
        read_only_hint=False, destructive_hint=destructive, idempotent_hint=True, open_world_hint=False
    )
    for name, destructive in (("remember", False), ("forget", True))
}


def create_server(memory: Memory, user_id: str, agent_id: str | None) -> Server[Any]:
    """The SDK's low-level server takes ready schemas, where `MCPServer` would derive a second set."""
    tools = memory.tools(user_id=user_id, agent_id=agent_id, write=True, max_tokens=_MAX_TOKENS)

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(**each["function"]) for each in tools.definitions])

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text = await tools.run(params.name, params.arguments or {})
        except MemoryStoreError as error:
            text = f"Error: {error}"
        content = types.TextContent(type="text", text=printable(text))
        return types.CallToolResult(content=[content], is_error=text.startswith("Error: "))

    return Server(
        "memory-store",
        version=_VERSION,
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _tool(name: str, description: str, parameters: dict[str, Any]) -> types.Tool:
    hints = _WRITES.get(name, _READS)
    return types.Tool(name=name, description=description, input_schema=parameters, annotations=hints)

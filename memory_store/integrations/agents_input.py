"""One model call of the OpenAI Agents SDK: what to count, and how its input relates to the session."""

from typing import Any

from agents import AgentOutputSchema, AgentOutputSchemaBase, FunctionTool, Handoff, RunContextWrapper, handoff
from agents.run_config import CallModelData

from memory_store.codec import dumps
from memory_store.context.window import Line
from memory_store.formats import Content, Message, content_of, cost_of, kind_of, sendable


async def definitions(data: CallModelData[Any]) -> list[Message]:
    """What takes room beside the input: instructions, tools, handoffs and the output's schema."""
    agent, instructions = data.agent, data.model_data.instructions
    counted: list[Message] = [{"role": "system", "content": instructions}] if instructions else []
    served = await agent.get_mcp_tools(RunContextWrapper(data.context)) if agent.mcp_servers else []
    for tool in (*agent.tools, *served):
        if isinstance(tool, FunctionTool):
            counted.append(_function(tool.name, tool.description, tool.params_json_schema))
        else:
            counted.append({"type": tool.name, "description": getattr(tool, "description", "")})
    for target in agent.handoffs:
        each = target if isinstance(target, Handoff) else handoff(target)
        counted.append(_function(each.tool_name, each.tool_description, each.input_json_schema))
    if (output := agent.output_type) is not None:
        schema = output if isinstance(output, AgentOutputSchemaBase) else AgentOutputSchema(output)
        if not schema.is_plain_text():
            counted.append(_function(schema.name(), "", schema.json_schema()))
    return counted


def _function(name: str, description: str, parameters: Message) -> Message:
    body = {"name": name, "description": description, "parameters": parameters, "strict": True}
    return {"type": "function", "function": body}


def end_of(known: list[Message], given: list[Message], *, anywhere: bool = False) -> int | None:
    """Where the known items end in the given ones, which must start with them or hold them `anywhere`."""
    wanted, found = list(_said(known).values()), _said(given)
    if not wanted:
        return 0
    places, said = list(found), list(found.values())
    for start in range(len(said) - len(wanted), -1, -1) if anywhere else (0,):
        if said[start : start + len(wanted)] == wanted:
            return places[start + len(wanted) - 1] + 1
    return None


def _said(items: list[Message]) -> dict[int, Content]:
    """The items' contents by index, but for what the runner itself may drop: reasoning and open calls."""
    contents = [content_of(item) for item in items]
    answered = {call_id for content in contents for call_id in content.result_ids}
    return {
        index: content
        for index, content in enumerate(contents)
        if content.text or content.result_ids or any(call.id in answered for call in content.calls)
    }


class LineMaker:
    """Window lines for items that aren't read from the store. A run's items are counted only once."""

    def __init__(self) -> None:
        self._costs: dict[int, int] = {}

    def of(self, items: list[Message], first: int, encoding: str) -> list[Line]:
        """They are numbered from `first`, since only a line with a seq can be shortened."""
        lines, costs = [], {}
        for seq, item in enumerate(map(sendable, items), first):
            key = hash((encoding, dumps(item)))
            costs[key] = self._costs.get(key) or cost_of(item, encoding)
            lines.append(Line(seq, costs[key], kind_of(item), item))
        self._costs = costs
        return lines

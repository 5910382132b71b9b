"""A session in any provider's format survives an export and an import."""

from tests.formats.talk import FORMATS, tool_round
from tests.formats.test_round_trips import UNCHANGED
from tests.support.chat import transcript


async def test_each_format_is_exported_and_imported_unchanged(cli, memory):
    sessions = {"openai": tool_round("openai"), **UNCHANGED}
    sessions["mixed"] = [each for name in FORMATS for each in tool_round(name, thought=40, call_id=name)]
    for name, messages in sessions.items():
        await memory.append(name, messages)
    await cli.json("import", "-", "--namespace", "copy", input=await cli.text("export"))
    copy = memory.with_namespace("copy")
    for name, messages in sessions.items():
        assert await transcript(copy, name) == messages
        for other in FORMATS:
            assert (await copy.context(name, format=other)).request == (
                await memory.context(name, format=other)
            ).request

"""Claude's signed thinking, which is in a reply's content, or beside it if a gateway passed the reply on.

Also the reasoning of open models, which is plain text beside the content.
"""

from collections.abc import Sequence

from memory_store.formats.blocks import THINKING
from memory_store.formats.content import Message
from memory_store.formats.openai import reasoning_in
from memory_store.formats.parts import string, without


def thinking_in(message: Message) -> list[Message]:
    """The signed blocks of Claude's thinking in a message of any format."""
    found = []
    if message.get("role") == "assistant":
        if type(content := message.get("content")) is list:
            for block in content:
                if block["type"] in THINKING and signature_of(block):
                    found.append(block)  # noqa: PERF401
        if "thinking_blocks" in message and isinstance(beside := message["thinking_blocks"], list):
            found += [block for block in beside if string(block, "type") in THINKING and signature_of(block)]
    return found


def without_finished_reasoning(messages: list[Message]) -> list[Message]:
    """Open models need their reasoning back only with tools, so the replies before the first call go without.

    No later message changes what is sent for an earlier one, which keeps the prefix stable.
    """
    kept: list[Message] = []
    for index, message in enumerate(messages):
        if "tool_calls" in message:
            return kept + messages[index:]
        fields = len(message) > 2 and reasoning_in(message)
        kept.append(without(message, *fields) if fields else message)
    return kept


def signature_of(block: Message) -> str:
    signature = block.get("signature") or block.get("data")
    return signature if type(signature) is str else ""


def without_thinking(
    messages: list[Message], spared: Sequence[Message] = (), until: Message | None = None
) -> list[Message]:
    """The messages without their thinking, up to one block. A block stands for its whole message."""
    kept, valid = [], set(map(id, spared))
    for index, message in enumerate(messages):
        if message.get("role") != "assistant":
            kept.append(message)
        elif (
            not valid  # the usual reply, without a call of Python: one thought, then text or a call
            and type(content := message.get("content")) is list
            and len(content) == len(message) == 2
            and (thought := content[0]) is not until
            and thought["type"] == "thinking"
            and thought.get("signature")
            and content[1]["type"] not in THINKING
        ):
            kept.append({"role": "assistant", "content": [content[1]]})
        elif not (stale := thinking_in(message)) or not valid.isdisjoint(map(id, stale)):
            kept.append(message)
        elif until is not None and id(until) in map(id, stale):
            return kept + messages[index:]
        elif rest := _without(message, stale):
            kept.append(rest)
    return kept


def _without(reply: Message, blocks: list[Message]) -> Message | None:
    rest = dict(reply)
    for field in ("content", "thinking_blocks"):
        if isinstance(rest.get(field), list):
            rest[field] = [block for block in rest[field] if block not in blocks] or None
    if not rest.get("thinking_blocks"):
        rest.pop("thinking_blocks", None)
    return rest if rest.get("content") or rest.get("tool_calls") else None

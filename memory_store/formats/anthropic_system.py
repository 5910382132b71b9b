"""Claude's system messages in mid-conversation, which must follow a user's turn and precede a reply."""

from memory_store.formats.blocks import blocks_of, text_block
from memory_store.formats.content import Message

SETTINGS = frozenset(["clear_at", "output_config"])
TOOL_CHANGES = frozenset(["tool_addition", "tool_removal"])
_FIELDS = SETTINGS | {"role", "content"}


def is_system(message: Message) -> bool:
    """Whether this is a system message that Claude takes as it is."""
    if message.get("role") != "system" or not _FIELDS.issuperset(message):
        return False
    content = message.get("content")
    if not content:
        return bool(message.get("output_config"))
    if isinstance(content, str):
        return not content.isspace()
    return all(
        block["text"].strip() if block["type"] == "text" else block["type"] in TOOL_CHANGES
        for block in content
    )


def changes_tools(message: Message) -> bool:
    return any(block["type"] in TOOL_CHANGES for block in blocks_of(message))


def is_directive(message: Message) -> bool:
    """Whether a system message does more than its text says, so that user text can't stand for it."""
    return is_system(message) and (len(message) > 1 + ("content" in message) or changes_tools(message))


def with_system_in_place(messages: list[Message]) -> list[Message]:
    """Misplaced text becomes user text with a label. A misplaced directive waits for the next place."""
    placed: list[Message] = []
    waiting: list[Message] = []
    following = _next_roles(messages)
    for message, next_role in zip(messages, following, strict=True):
        after_user = bool(placed) and placed[-1]["role"] == "user"
        if message["role"] != "system":
            if after_user and message["role"] == "assistant":
                placed += waiting
                waiting = []
            placed.append(message)
        elif is_directive(message) or (after_user and next_role != "user"):
            waiting.append(message)
        else:
            blocks = blocks_of(message) or [text_block(message["content"])]
            placed.append({"role": "user", "content": [text_block("[system]"), *blocks]})
    if waiting and not (placed and placed[-1]["role"] == "user"):
        placed.append({"role": "user", "content": [text_block("[continue]")]})
    return placed + waiting


def _next_roles(messages: list[Message]) -> list[str]:
    """For each message, the role of the next one that is no system message; or nothing."""
    roles, role = [], ""
    for message in reversed(messages):
        roles.append(role)
        role = role if message["role"] == "system" else message["role"]
    return roles[::-1]

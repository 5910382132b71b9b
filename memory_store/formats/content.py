"""What a message says, in the same terms whichever provider's format it has."""

from typing import Any, Literal, NamedTuple

Message = dict[str, Any]
"""A message in a provider's own form. Outside this package it is only passed along."""

Role = Literal["system", "user", "assistant", "tool"]


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str


class Content(NamedTuple):
    role: Role
    speaker: str
    """The name that the message carries, on one line; or empty."""
    text: str
    """Its words, with a placeholder for each part that isn't text."""
    calls: tuple[ToolCall, ...] = ()
    result_ids: tuple[str, ...] = ()
    """Ids of the calls that it answers."""

    @property
    def whole(self) -> str:
        """The text, then a line for each tool call."""
        return "\n".join(filter(None, [self.text, *(f"{c.name}({c.arguments})" for c in self.calls)]))


USER, ASSISTANT, CALL, RESULT, SYSTEM = "u", "a", "c", "r", "s"
"""A message's kind: the part that it plays in a round."""

FOLLOWER = "f"
"""In a window's kinds: a Responses item that goes on with the reply before it."""

WITHIN_STEP = RESULT + FOLLOWER
"""The kinds that no step starts with."""

# The stores hold a mark for each message. For a chat message it is the kind. Calls and results of other
# formats have letters of their own: the first release would look for chat's fields in a "c" or an "r".
BLOCK_CALL, OTHER_RESULT = "k", "q"
MESSAGE_ITEM, CALL_ITEM, OTHER_ITEM = "m", "n", "t"
REPLY_ITEMS = MESSAGE_ITEM + CALL_ITEM + OTHER_ITEM

KIND_OF_MARK = str.maketrans(
    {BLOCK_CALL: CALL, CALL_ITEM: CALL, OTHER_RESULT: RESULT, MESSAGE_ITEM: ASSISTANT, OTHER_ITEM: ASSISTANT}
)
"""For `str.translate`."""

FormatName = Literal["openai", "responses", "anthropic", "gemini"]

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
"""A message's kind: the part that it plays in a round. The kinds of several messages make a string."""

FormatName = Literal["openai", "responses", "anthropic", "gemini"]
"""Each names a module of this package, whose `FORMAT` is a `Format`. Add a new provider at the end."""

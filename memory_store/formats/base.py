"""The interface that each provider's file implements. The rest of the package knows providers only by it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from typing import Any

from memory_store.checks import quoted
from memory_store.errors import InvalidInput
from memory_store.formats import blocks
from memory_store.formats.content import CALL, RESULT, Message
from memory_store.formats.parts import Call, Media, Result, Turn

ROLES = ("system", "developer", "user", "assistant", "tool")

_ONLY_CALLS = bytes(code == ord(CALL) for code in range(256))


class Format(ABC):
    """How one provider's messages are recognized, read, changed and written, and what its API takes.

    The defaults suit messages that have a `role` and a `content`.
    """

    name: str
    list_name = "messages"
    """The argument of its API that takes the messages."""
    parts_field = "content"
    """Where a message of its shape has its text or its parts. Empty if it has no such field."""
    reply_role = "assistant"

    longest_id = 64
    """Of a call. 0 if results are matched by name and order, so that other providers' ids are dropped."""
    not_in_ids: re.Pattern[str] | None = None
    groups_results = False
    """A step is one message with all of its calls, then one with all of their results."""
    needs_object_arguments = False
    needs_user_first = False
    takes_system_messages = True
    """If not, `request` places the opening one, and later ones that it doesn't take become user text."""
    places_system_messages = False
    """It takes later ones only in certain places, so `request` may add a label or a turn for each."""
    takes_several_openings = False
    """A session's opening system messages are sent as they were stored, and not joined into one."""
    takes_speakers = False
    takes_media_in_results = True
    takes_thinking = False
    """Claude's signed thinking can reach its model this way, so it is sent only while it is valid."""
    lasting_marks: tuple[str, ...] = ()
    """Text of which one is in the JSON of each message that leaves a call open, or that `lasts`."""

    # Reading. These are called on the format that `reader_of` finds for a message.

    def has_shape(self, message: Message) -> bool:
        """Whether this format should check and read the message, which may be unchecked."""
        return False

    def to_json(self, given: Any) -> Any:
        """A message from its SDK, with whatever JSON can't hold changed to the form that the API takes."""
        return given

    def check(self, message: Message, place: str) -> None:
        """Raise `InvalidInput` unless `read` can read the message."""
        role = message.get("role")
        if role not in ROLES:
            raise InvalidInput(f"{place}.role: expected one of {', '.join(ROLES)}, got {quoted(role)}")
        blocks.check_content(message.get("content"), role, f"{place}.content")

    def read(self, message: Message) -> Turn:
        role = message["role"]
        parts = blocks.read_content(message, "content", role)
        if role == "user" and Result in map(type, parts):
            role = "tool"
        return Turn("system" if role == "developer" else role, parts, message)

    def other_fields(self, message: Message) -> Message:
        """The fields that a model may be shown, though `read` makes no part of them."""
        return {}

    def lasts(self, message: Message) -> bool:
        """Whether a message of any format changes this provider's tools or settings from there on."""
        return False

    # Importing. A row of a file may be a message, a message among a log's own fields, or something else.

    def recognizes(self, row: Message) -> bool:
        """Whether the row is surely one of this provider's, by more than a role and a text."""
        return False

    def fields_in(self, row: Message) -> list[str]:
        """The row's fields that have a common name, but whose values show them to be this provider's."""
        return []

    # Changing one of its own messages.

    def tidy(self, message: Message) -> Message:
        """The message without what the provider would refuse."""
        return message

    def text_part(self, text: str, role: str) -> Message:
        return blocks.text_block(text)

    def placeholder(self, part: Message, message: Message, text: str) -> Message:
        """What stands in the message for a part that is left out."""
        return self.text_part(text, message.get("role", ""))

    def with_result(self, source: Message, text: str) -> Message:
        """The JSON of a result, with only this text in it."""
        return source | {"content": text}

    @abstractmethod
    def result_for(self, call: Call, text: str) -> Message:
        """A message that answers one of its calls with a text."""

    # Replies that the provider gives as several messages.

    def is_piece(self, message: Message) -> bool:
        """Whether an assistant's message may be one piece of such a reply."""
        return False

    def later_pieces(self, kinds: str, messages: list[Message]) -> Iterable[int]:
        """The indexes of the messages that go on with the reply before them."""
        return ()

    def without_reasoning(self, piece: Message) -> Message | None:
        """A piece whose reply has lost its reasoning, or None if it can't be sent without."""
        return piece

    def unsendable(self, kinds: str, messages: list[Message]) -> Collection[int]:
        """The indexes of the pieces that are refused without the rest of their reply."""
        return ()

    # Writing messages of any format as this provider's.

    @abstractmethod
    def takes(self, message: Message) -> bool:
        """Whether the message can be sent as it is, so that it needs no `write`."""

    def takes_part(self, part: Message, role: str) -> bool:
        """Whether `write` passes on this part, which was read as `Other`."""
        return False

    @abstractmethod
    def takes_media(self, media: Media, role: str) -> bool:
        """Whether `write` passes on the media, and not a placeholder. The role within a result is "tool"."""

    def keeps_open(self, opener: Call | Result) -> bool:
        """Whether it takes results in later steps, given the async call or the running result."""
        return False

    def incomplete(self, messages: list[Message]) -> list[Message]:
        """The messages from which `request` takes parts out, since their counterparts are missing."""
        return []

    @abstractmethod
    def write(self, turn: Turn) -> list[Message]:
        """The provider's messages for a turn. There are none if nothing of it can be sent."""

    def with_ids(self, turn: Turn) -> Message | None:
        """A message that it takes, with the ids that its calls or results now have. None to `write` it."""
        return None

    def add_reply(self, sent: list[Message], reply: list[Message]) -> None:
        """Put the written reply of a step after the messages before it."""
        sent += reply

    def user_message(self, text: str) -> Message:
        return {"role": "user", "content": text}

    def request(
        self,
        system: Turn | None,
        messages: list[Message],
        tools: Sequence[Any],
        is_ready: bool,
    ) -> dict[str, Any]:
        """The keyword arguments for its SDK. `system` is given unless it `takes_system_messages`.

        `is_ready` tells that the messages have passed the two checks below.
        """
        return {self.list_name: messages}

    # Skipping conversion. A window that passes both checks is sent as it is stored.

    def is_ready(self, message: Message, kind: str) -> bool:
        """Whether the message needs no change if its neighbours are right. Asked once, when it is stored."""
        return False

    def is_in_order(self, kinds: str, messages: list[Message]) -> bool:
        """Whether ready messages need no change together. Each call must be directly followed by its result.

        This runs on every read, so it should do little work for each message.
        """
        return False


def simple_steps(kinds: str, messages: list[Message]) -> tuple[list[Message], list[Message]] | None:
    """The messages of calls and those of results, if they only occur in pairs, one after the other."""
    if not kinds.count(CALL + RESULT) == kinds.count(CALL) == kinds.count(RESULT):
        return None
    is_call = kinds.encode().translate(_ONLY_CALLS)
    return [*compress(messages, is_call)], [*compress(messages, b"\0" + is_call)]

"""Which messages a provider is sent only a part of. This is worked out only when somebody asks."""

from collections.abc import Sequence

from memory_store.formats.base import Format
from memory_store.formats.content import Message
from memory_store.formats.message import read
from memory_store.formats.parts import Call, Media, Other, Part, Result
from memory_store.formats.vercel import has_tools_or_files


def sent_in_part(messages: list[Message], target: Format) -> list[Message]:
    """Those that lose a call, a file or a provider's own part. Reasoning is no part of what was said."""
    return [each for each in messages if _loses(each, target)] + target.incomplete(messages)


def _loses(message: Message, target: Format) -> bool:
    if has_tools_or_files(message):  # stored before such messages were converted
        return True
    if target.takes(message):
        return False
    turn = read(message)
    role = "user" if turn.role == "tool" else turn.role
    return bool(message.get("function_call")) or _loses_any(turn.parts, role, target)


def _loses_any(parts: Sequence[Part], role: str, target: Format) -> bool:
    return any(_is_lost(part, role, target) for part in parts)


def _is_lost(part: Part, role: str, target: Format) -> bool:
    if isinstance(part, Result):
        is_passed_whole = target.groups_results and part.format == target.name
        return not is_passed_whole and _loses_any(part.parts, "tool", target)
    if isinstance(part, Media):
        return not (target.takes_media(part, role) or (part.kind == "file" and part.texts))
    if isinstance(part, Other):
        return not target.takes_part(part.source, role)
    return isinstance(part, Call) and not part.is_portable

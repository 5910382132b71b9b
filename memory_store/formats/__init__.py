"""The messages of each provider. Other packages pass messages along, and ask this one what is in them.

`base.Format` is the interface, which `openai`, `responses`, `anthropic` and `gemini` each implement for one
provider. They read a message into `parts`, and write parts as their own messages. `registry` finds the format
of a message, and `convert` writes a whole window for one provider.
"""

from memory_store.formats.anthropic import ALTERNATING, AnthropicRequest
from memory_store.formats.base import ROLES, Format
from memory_store.formats.content import ASSISTANT, CALL, RESULT, SYSTEM, USER, Content, FormatName, Message
from memory_store.formats.convert import Converted, convert
from memory_store.formats.cost import FRAMING, REPLY_PRIMING, cost_of
from memory_store.formats.losses import sent_in_part
from memory_store.formats.message import (
    check_message,
    check_messages,
    content_of,
    content_text,
    is_piece,
    is_reasoning,
    kind_of,
    read,
    sendable,
    simple_length,
    text_of,
    without_reasoning,
)
from memory_store.formats.openai import OPTIONAL_FIELDS, call_fields, is_simple, sendable_name
from memory_store.formats.parts import Call, Result, parse_arguments
from memory_store.formats.registry import FORMATS, fields_in, newest_format, recognize
from memory_store.formats.rewrite import (
    Rewrite,
    missing_result,
    rewritten,
    rewritten_data,
    takes_prefix,
    with_prefix,
    with_results_as_text,
    with_speaker,
)
from memory_store.formats.shorten import STUB_ABOVE, fair_share, shorten, stub, without_media
from memory_store.formats.steps import (
    ALL_FLAGS,
    LASTING_FLAGS,
    LASTING_MARKS,
    NO_THINKING,
    READY_FOR,
    WITHIN_STEP,
    flags_of,
    is_ready,
    lasts,
    steps_of,
)
from memory_store.formats.system import (
    check_text_parts,
    joined_system,
    split_system,
    text_message,
    with_paragraph,
)
from memory_store.formats.thinking import (
    signature_of,
    thinking_in,
    without_finished_reasoning,
    without_thinking,
)
from memory_store.formats.vercel import vercel_parts, vercel_steps

__all__ = [
    "ALL_FLAGS",
    "ALTERNATING",
    "ASSISTANT",
    "CALL",
    "FORMATS",
    "FRAMING",
    "LASTING_FLAGS",
    "LASTING_MARKS",
    "NO_THINKING",
    "OPTIONAL_FIELDS",
    "READY_FOR",
    "REPLY_PRIMING",
    "RESULT",
    "ROLES",
    "STUB_ABOVE",
    "SYSTEM",
    "USER",
    "WITHIN_STEP",
    "AnthropicRequest",
    "Call",
    "Content",
    "Converted",
    "Format",
    "FormatName",
    "Message",
    "Result",
    "Rewrite",
    "call_fields",
    "check_message",
    "check_messages",
    "check_text_parts",
    "content_of",
    "content_text",
    "convert",
    "cost_of",
    "fair_share",
    "fields_in",
    "flags_of",
    "is_piece",
    "is_ready",
    "is_reasoning",
    "is_simple",
    "joined_system",
    "kind_of",
    "lasts",
    "missing_result",
    "newest_format",
    "parse_arguments",
    "read",
    "recognize",
    "rewritten",
    "rewritten_data",
    "sendable",
    "sendable_name",
    "sent_in_part",
    "shorten",
    "signature_of",
    "simple_length",
    "split_system",
    "steps_of",
    "stub",
    "takes_prefix",
    "text_message",
    "text_of",
    "thinking_in",
    "vercel_parts",
    "vercel_steps",
    "with_paragraph",
    "with_prefix",
    "with_results_as_text",
    "with_speaker",
    "without_finished_reasoning",
    "without_media",
    "without_reasoning",
    "without_thinking",
]

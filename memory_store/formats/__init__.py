"""The messages of each provider. No other package looks inside a message: they use its `Content`.

`chat`, `responses`, `anthropic` and `gemini` each check, read and write one provider's messages, in the
terms of `parts`. `message` picks among them by shape, `size` counts, and `convert` writes a whole window.
"""

from memory_store.formats.blocks import call_fields
from memory_store.formats.chat import ROLES, is_simple
from memory_store.formats.content import ASSISTANT, CALL, RESULT, SYSTEM, USER, Content, FormatName, Message
from memory_store.formats.message import check_message, content_of, content_text, kind_of, sendable, text_of
from memory_store.formats.parts import parse_arguments
from memory_store.formats.rewrite import Rewrite, rewritten, rewritten_data, with_prefix

__all__ = [
    "ASSISTANT",
    "CALL",
    "RESULT",
    "ROLES",
    "SYSTEM",
    "USER",
    "Content",
    "FormatName",
    "Message",
    "Rewrite",
    "call_fields",
    "check_message",
    "content_of",
    "content_text",
    "is_simple",
    "kind_of",
    "parse_arguments",
    "rewritten",
    "rewritten_data",
    "sendable",
    "text_of",
    "with_prefix",
]

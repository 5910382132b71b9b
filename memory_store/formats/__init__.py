"""The messages of each provider. No other package looks inside a message: they use its `Content`."""

from memory_store.formats.content import Content, Message
from memory_store.formats.openai_chat import content_of
from memory_store.formats.rewrite import Rewrite, rewritten, rewritten_data, with_prefix

__all__ = ["Content", "Message", "Rewrite", "content_of", "rewritten", "rewritten_data", "with_prefix"]

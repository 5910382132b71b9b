"""The messages of each provider. No other package looks inside a message: they use its `Content`."""

from memory_store.formats.content import Content, Message
from memory_store.formats.openai_chat import content_of

__all__ = ["Content", "Message", "content_of"]

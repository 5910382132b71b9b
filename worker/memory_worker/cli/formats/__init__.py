"""The files that `import` reads.

Only a file's layout is checked here. Whether its messages are valid is for the client to say.
"""

from memory_worker.cli.formats.fields import Reading
from memory_worker.cli.formats.model import BadFile, Conversation, FileEntry
from memory_worker.cli.formats.reader import conversations_in, parse_conversations, read_conversations

__all__ = [
    "BadFile",
    "Conversation",
    "FileEntry",
    "Reading",
    "conversations_in",
    "parse_conversations",
    "read_conversations",
]

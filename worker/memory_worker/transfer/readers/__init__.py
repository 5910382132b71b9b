"""The files that `import` reads.

Only a file's layout is checked here. Whether its messages are valid is for the client to say.
"""

from memory_worker.transfer.readers.fields import Reading
from memory_worker.transfer.readers.model import BadFile, Conversation, FileEntry
from memory_worker.transfer.readers.reader import conversations_in

__all__ = [
    "BadFile",
    "Conversation",
    "FileEntry",
    "Reading",
    "conversations_in",
]

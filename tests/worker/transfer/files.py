"""Reading a whole file for import from its content."""

import io

from memory_worker.transfer.readers import Reading, conversations_in


def parse_conversations(data, reading=None):
    return list(conversations_in(io.BytesIO(data), reading or Reading()))

"""An HTTP client that takes little of the CPU that it shares with the server."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

_LENGTH = re.compile(rb"(?i)\r\ncontent-length: (\d+)")


@dataclass
class Caller:
    """One kept-alive connection."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def post(self, path: str, arguments: object, status: int = 200) -> bytes:
        """The reply's body. Any other status than the expected one ends the benchmark."""
        body = json.dumps(arguments)
        self.writer.write(
            f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAccept: application/json\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await self.reader.readuntil(b"\r\n\r\n")
        reply = await self.reader.readexactly(int(_LENGTH.search(head)[1]))
        if int(head[9:12]) != status:
            raise RuntimeError(f"{path} answered {head[9:12].decode()}: {reply[:300]!r}")
        return reply


@asynccontextmanager
async def calling(port: int, connections: int) -> AsyncIterator[list[Caller]]:
    callers = [Caller(*await asyncio.open_connection("127.0.0.1", port)) for _ in range(connections)]
    try:
        yield callers
    finally:
        for caller in callers:
            caller.writer.close()

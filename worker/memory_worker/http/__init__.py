"""The HTTP API and the inspector."""

from memory_worker.http.server import open_server, serve

__all__ = ["open_server", "serve"]

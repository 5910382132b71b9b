"""`memory-store demo`: a conversation replayed through servers and workers that last as long as it does."""

from memory_worker.cli.demo.command import run

__all__ = ["run"]

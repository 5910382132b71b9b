"""What messages cost, in tokens."""

from memory_store.formats.size import FRAMING, cost_of

__all__ = ["FRAMING", "REPLY_PRIMING", "cost_of"]

REPLY_PRIMING = 3
"""Tokens that open the model's reply, once in a context."""

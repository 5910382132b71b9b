"""Conversation memory for LLM backends."""

from memory_store.client import Memory
from memory_store.context.result import Context, Coverage
from memory_store.errors import (
    BacklogFull,
    BudgetTooSmall,
    Conflict,
    FlushTimeout,
    Forbidden,
    InvalidInput,
    MemoryStoreError,
    Unavailable,
)
from memory_store.flows.append import Appended
from memory_store.flows.browse import Page, SessionInfo, Stats
from memory_store.messages.entry import Entry
from memory_store.notes.record import Note
from memory_store.policy import Policy

__all__ = [
    "Appended",
    "BacklogFull",
    "BudgetTooSmall",
    "Conflict",
    "Context",
    "Coverage",
    "Entry",
    "FlushTimeout",
    "Forbidden",
    "InvalidInput",
    "Memory",
    "MemoryStoreError",
    "Note",
    "Page",
    "Policy",
    "SessionInfo",
    "Stats",
    "Unavailable",
]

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
from memory_store.search.embedder import Embedder
from memory_store.search.hit import Hit
from memory_store.search.onnx_embedder import OnnxEmbedder
from memory_store.search.openai_embedder import OpenAIEmbedder
from memory_store.search.tools import MemoryTools
from memory_store.sync import SyncMemory, SyncMemoryTools

__all__ = [
    "Appended",
    "BacklogFull",
    "BudgetTooSmall",
    "Conflict",
    "Context",
    "Coverage",
    "Embedder",
    "Entry",
    "FlushTimeout",
    "Forbidden",
    "Hit",
    "InvalidInput",
    "Memory",
    "MemoryStoreError",
    "MemoryTools",
    "Note",
    "OnnxEmbedder",
    "OpenAIEmbedder",
    "Page",
    "Policy",
    "SessionInfo",
    "Stats",
    "SyncMemory",
    "SyncMemoryTools",
    "Unavailable",
]

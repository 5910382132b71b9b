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
from memory_store.language.secrets import redact_secrets
from memory_store.messages.stored import Entry
from memory_store.notes.record import Note
from memory_store.policy import Policy
from memory_store.resent.sync import Synced
from memory_store.search.embedders.onnx import OnnxEmbedder
from memory_store.search.embedders.openai import OpenAIEmbedder
from memory_store.search.embedders.protocol import Embedder
from memory_store.search.searcher import Hit, Hits
from memory_store.session.append import Appended
from memory_store.session.browse import Page, SessionInfo, Stats
from memory_store.session.namespace import NamespaceSettings
from memory_store.session.tenant import Usage, UserInfo
from memory_store.sync import SyncMemory, SyncMemoryTools
from memory_store.tools.memory_tools import MemoryTools
from memory_store.user_memory.forget import Forgotten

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
    "Forgotten",
    "Hit",
    "Hits",
    "InvalidInput",
    "Memory",
    "MemoryStoreError",
    "MemoryTools",
    "NamespaceSettings",
    "Note",
    "OnnxEmbedder",
    "OpenAIEmbedder",
    "Page",
    "Policy",
    "SessionInfo",
    "Stats",
    "SyncMemory",
    "SyncMemoryTools",
    "Synced",
    "Unavailable",
    "Usage",
    "UserInfo",
    "redact_secrets",
]

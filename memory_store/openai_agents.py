"""A session for the OpenAI Agents SDK. Needs the `openai-agents` extra."""

try:
    import agents  # noqa: F401
except ImportError as error:
    raise ImportError(
        "memory_store.openai_agents needs the OpenAI Agents SDK: install the extra, as in "
        'pip install ".[openai-agents]"',
        name=error.name,
    ) from error

from memory_store.integrations.agents_session import MemorySession

__all__ = ["MemorySession"]

"""A capability that gives a pydantic-ai agent its memory. Needs the `pydantic-ai` extra."""

try:
    import pydantic_ai  # noqa: F401
except ImportError as error:
    raise ImportError(
        'memory_store.pydantic_ai needs pydantic-ai: install the extra, as in pip install ".[pydantic-ai]"',
        name=error.name,
    ) from error

from memory_store.integrations.pydantic_capability import MemoryCapability

__all__ = ["MemoryCapability"]

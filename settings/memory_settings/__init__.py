"""Settings of the service, from `MEMORY_*` variables or a `.env` file."""

from memory_settings.model import Settings

__all__ = ["Settings"]

"""The settings model. `settings/example.env` explains each field."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from memory_settings.embedding import Embedding
from memory_settings.serving import Serving
from memory_settings.summarizing import Summarizing


class Settings(BaseSettings, Summarizing, Embedding, Serving):
    model_config = SettingsConfigDict(
        env_prefix="MEMORY_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        populate_by_name=True,
        hide_input_in_errors=True,
    )

    redis_url: str | None = Field(default=None, repr=False)
    mongo_url: str | None = Field(default=None, repr=False)
    namespace: str = "default"

    worker_slots: PositiveInt = 16
    session_ttl: PositiveFloat = 86_400
    idle_after: PositiveFloat = 300
    lease: float = Field(default=15, ge=1)
    shutdown_grace: float = Field(default=8, ge=0)

    metrics_port: int | None = Field(default=None, ge=1, le=65_535)
    metrics_host: str = "127.0.0.1"

    log_format: Literal["auto", "json", "text"] = "auto"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

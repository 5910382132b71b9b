"""The settings model. `settings/example.env` explains each field."""

from typing import Literal

from pydantic import AliasChoices, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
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

    llm_model: str | None = None
    llm_base_url: str | None = Field(default=None, repr=False)
    llm_api_key: SecretStr | None = Field(
        default=None, validation_alias=AliasChoices("MEMORY_LLM_API_KEY", "OPENAI_API_KEY")
    )

    worker_slots: PositiveInt = 16
    session_ttl: PositiveFloat = 86_400
    idle_after: PositiveFloat = 300
    lease: float = Field(default=15, ge=1)
    shutdown_grace: float = Field(default=8, ge=0)

    log_format: Literal["auto", "json", "text"] = "auto"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

"""Settings of the service, from `MEMORY_*` variables or a `.env` file. `example.env` explains each."""

import json
import pkgutil
import re
from collections.abc import Callable
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from memory_settings.namespaces import read_namespaces
from memory_settings.relaying import Relaying
from memory_settings.summarizing import Summarizing
from memory_store import InvalidInput, redact_secrets
from memory_store.checks import MAX_APPEND_BYTES, MAX_ID_LENGTH

__all__ = ["Settings"]

_KEY = re.compile(r"[A-Za-z0-9._~+/=-]{16,}")
_KEY_RULE = "at least 16 characters, from letters, digits and ._~+/=-"


class Settings(BaseSettings, Summarizing, Relaying):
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
    namespaces: SecretStr | None = None
    redact: str | None = None

    worker_slots: PositiveInt = 16
    session_ttl: PositiveFloat = 86_400
    idle_after: PositiveFloat = 300
    lease: float = Field(default=15, ge=1)
    shutdown_grace: float = Field(default=8, ge=0)

    metrics_port: int | None = Field(default=None, ge=1, le=65_535)
    metrics_host: str = "127.0.0.1"

    log_format: Literal["auto", "json", "text"] = "auto"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    embedder: Literal["onnx", "openai"] | None = None
    embedding_model: str | None = None
    embedding_base_url: str | None = Field(default=None, repr=False)
    embedding_api_key: SecretStr | None = None
    embedding_batch_size: PositiveInt = 32

    http_host: str = "127.0.0.1"
    http_port: int = Field(default=8300, ge=0, le=65_535)
    http_keys: SecretStr | None = None
    http_metrics_key: SecretStr | None = None
    http_tokenizers: str = ""
    http_max_body: PositiveInt = MAX_APPEND_BYTES + (1 << 20)
    http_max_in_flight: PositiveInt | None = None

    @field_validator("log_format", "log_level", "embedder", mode="before")
    @classmethod
    def _in_any_case(cls, choice: object) -> object:
        return choice.lower() if isinstance(choice, str) else choice

    @field_validator("namespaces", mode="before")
    @classmethod
    def _as_json(cls, given: object) -> object:
        return json.dumps(given) if isinstance(given, dict) else given

    @field_validator("namespaces")
    @classmethod
    def _check_namespaces(cls, text: SecretStr | None) -> SecretStr | None:
        read_namespaces(text)
        return text

    @field_validator("http_keys")
    @classmethod
    def _check_keys(cls, keys: SecretStr | None) -> SecretStr | None:
        read_keys(keys)
        return keys

    @field_validator("http_metrics_key")
    @classmethod
    def _check_metrics_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and not _KEY.fullmatch(key.get_secret_value()):
            raise ValueError(f"a key needs {_KEY_RULE}")
        return key

    @model_validator(mode="after")
    def _check_in_flight(self) -> Self:
        if self.http_max_in_flight and self.http_max_in_flight < self.http_max_body:
            least = f"MEMORY_HTTP_MAX_BODY, which is {self.http_max_body:,}"
            raise ValueError(f"MEMORY_HTTP_MAX_IN_FLIGHT must be at least {least}")
        return self

    def redact_function(self) -> Callable[[str], str] | None:
        """What `redact` names. It is imported only here, so workers needn't have its module."""
        if self.redact is None:
            return None
        if self.redact.lower() == "secrets":
            return redact_secrets
        rule = "MEMORY_REDACT must be `secrets`, or a function's name such as `my_module:redact`"
        try:
            function: Callable[[str], str] = pkgutil.resolve_name(self.redact)
        except (ImportError, AttributeError, ValueError) as error:
            raise InvalidInput(f"{rule}: {error}") from None
        if not callable(function):
            raise InvalidInput(rule)
        return function


def read_keys(text: SecretStr | None) -> dict[str, str | None]:
    """Namespaces by key, from `namespace:key,...`. None stands for the default. No error quotes a key."""
    found: dict[str, str | None] = {}
    for place, entry in enumerate([] if text is None else text.get_secret_value().split(","), 1):
        namespace, colon, key = entry.strip().rpartition(":")
        if not _KEY.fullmatch(key):
            raise ValueError(f"entry {place} is not `namespace:key` or `key`, with a key of {_KEY_RULE}")
        if colon and not 0 < len(namespace) <= MAX_ID_LENGTH:
            raise ValueError(f"entry {place} needs a namespace of 1 to {MAX_ID_LENGTH} characters")
        if key in found:
            raise ValueError(f"entry {place} repeats an earlier key")
        found[key] = namespace or None
    return found

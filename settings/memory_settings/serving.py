"""Settings of the HTTP server."""

import re

from pydantic import BaseModel, Field, PositiveInt, SecretStr, field_validator

from memory_store.checks import MAX_APPEND_BYTES, MAX_ID_LENGTH

_KEY = re.compile(r"[A-Za-z0-9._~+/=-]{16,}")
_KEY_RULE = "at least 16 characters, from letters, digits and ._~+/=-"


class Serving(BaseModel):
    http_host: str = "127.0.0.1"
    http_port: int = Field(default=8300, ge=0, le=65_535)
    http_keys: SecretStr | None = None
    http_metrics_key: SecretStr | None = None
    http_max_body: PositiveInt = MAX_APPEND_BYTES + (1 << 20)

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

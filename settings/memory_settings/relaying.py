"""Settings of the gateway."""

from typing import Any

from pydantic import BaseModel, Field, PositiveFloat, SecretStr, field_validator

from memory_store import Policy


class Relaying(BaseModel):
    upstream_url: str | None = Field(default=None, repr=False, pattern=r"^https?://[^\s/]\S*$")
    upstream_api_key: SecretStr | None = None
    upstream_timeout: PositiveFloat = 600
    gateway_policy: dict[str, Any] = Field(default_factory=dict)
    gateway_prefix_reuse: float = Field(default=0.91, ge=0, le=1)

    @field_validator("gateway_policy")
    @classmethod
    def _check_policy(cls, fields: dict[str, Any]) -> dict[str, Any]:
        Policy(**fields)
        return fields

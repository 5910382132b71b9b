"""Settings of the summarizer."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field, PositiveFloat, SecretStr


class Summarizing(BaseModel):
    llm_model: str | None = None
    llm_base_url: str | None = Field(default=None, repr=False, pattern=r"^https?://[^\s/]\S*$")
    llm_api_key: SecretStr | None = Field(
        default=None, validation_alias=AliasChoices("MEMORY_LLM_API_KEY", "OPENAI_API_KEY")
    )
    llm_window: int = Field(default=16_384, ge=2048)
    llm_timeout: PositiveFloat = 120
    llm_prompt: str = ""
    llm_options: dict[str, Any] = Field(default_factory=dict, repr=False)

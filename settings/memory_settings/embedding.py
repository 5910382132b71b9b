"""Settings of the embedder."""

from typing import Literal

from pydantic import BaseModel, Field, PositiveInt, SecretStr


class Embedding(BaseModel):
    embedder: Literal["onnx", "openai"] | None = None
    embedding_model: str | None = None
    embedding_base_url: str | None = Field(default=None, repr=False)
    embedding_api_key: SecretStr | None = None
    embedding_batch_size: PositiveInt = 32

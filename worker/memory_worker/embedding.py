"""The embedder that the settings ask for."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from memory_settings import Settings
from memory_store import Embedder, OnnxEmbedder, OpenAIEmbedder


@asynccontextmanager
async def open_embedder(settings: Settings) -> AsyncIterator[Embedder | None]:
    model = [settings.embedding_model] if settings.embedding_model else []
    if settings.embedder != "openai":
        yield OnnxEmbedder(*model) if settings.embedder else None
        return
    key = settings.embedding_api_key
    embedder = OpenAIEmbedder(
        *model,
        base_url=settings.embedding_base_url,
        api_key=key.get_secret_value() if key else None,
        batch_size=settings.embedding_batch_size,
    )
    try:
        yield embedder
    finally:
        await embedder.close()

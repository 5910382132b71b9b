"""A chat backend that streams its replies, and can regenerate the last one.

With `memory-store dev` running and OPENAI_API_KEY set:

    uvicorn examples.chat_backend:app
    curl -N localhost:8000/chats/1/messages -H 'X-User: u-7' --json '{"id": "m-1", "text": "Hello"}'
    curl -N localhost:8000/chats/1/regenerate -H 'X-User: u-7' -X POST
"""

import json
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse, StreamingResponse
from openai import AsyncOpenAI, OpenAIError
from pydantic import BaseModel

from memory_store import Conflict, Forbidden, InvalidInput, Memory, MemoryStoreError, Policy

MODEL = os.environ.get("MODEL", "gpt-5.4-mini")
INSTRUCTIONS = "You are the shop's support agent."


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
    redis = os.environ.get("MEMORY_REDIS_URL", "redis://localhost")
    mongo = os.environ.get("MEMORY_MONGO_URL", "mongodb://localhost")
    policy = Policy(max_tokens=4000, reserve=100)
    async with Memory(redis, mongo, policy=policy) as memory, AsyncOpenAI(timeout=60) as llm:
        yield {"memory": memory, "llm": llm}


app = FastAPI(lifespan=lifespan)


@app.exception_handler(MemoryStoreError)
async def refuse(request: Request, error: MemoryStoreError) -> JSONResponse:
    status = {InvalidInput: 422, Forbidden: 403, Conflict: 409}.get(type(error))
    return JSONResponse({"detail": str(error) if status else "Try again later."}, status or 503)


async def after_response() -> AsyncIterator[AsyncExitStack]:
    """Closes what is put on it once the response has ended, or the client has left."""
    async with AsyncExitStack() as stack:
        yield stack


class Chat:
    def __init__(
        self,
        chat_id: str,
        request: Request,
        x_user: Annotated[str, Header()],  # stands in for your authentication
        cleanup: Annotated[AsyncExitStack, Depends(after_response)],
    ) -> None:
        self.id, self.user, self.cleanup = chat_id, x_user, cleanup
        self.memory: Memory = request.state.memory
        self.llm: AsyncOpenAI = request.state.llm

    async def reply(self, question_id: str) -> StreamingResponse:
        """Stream a reply. Only a whole one is stored, so a client that left can ask for it again."""
        context = await self.memory.context(self.id, user_id=self.user, instructions=INSTRUCTIONS)
        messages: list[Any] = context.messages
        try:
            stream = await self.llm.chat.completions.create(model=MODEL, messages=messages, stream=True)
        except OpenAIError as error:
            raise HTTPException(502, "The model failed. Regenerate to try again.") from error
        await self.cleanup.enter_async_context(stream)

        async def events() -> AsyncIterator[str]:
            text, finished = "", False
            try:
                async for chunk in stream:
                    for choice in chunk.choices:
                        finished = finished or choice.finish_reason is not None
                        if piece := choice.delta.content or choice.delta.refusal:
                            text += piece
                            yield event("text", piece)
                if not (finished and text):
                    raise OpenAIError("no whole reply")
                stored = await self.memory.append(
                    self.id,
                    [{"role": "assistant", "content": text}],
                    user_id=self.user,
                    if_version=context.version,  # not into a chat that was rewound or deleted meanwhile
                    idempotency_key=f"reply to {question_id}",  # of two that race, the first one stands
                )
            except Conflict:
                yield event("error", "superseded")
            except (OpenAIError, MemoryStoreError):
                yield event("error", "failed")
            else:
                yield event("done", stored.ids[0])

        return StreamingResponse(events(), media_type="text/event-stream")


def event(name: str, data: str) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


class Question(BaseModel):
    id: str  # chosen by the client, so that sending it twice stores it once
    text: str


@app.post("/chats/{chat_id}/messages")
async def send(question: Question, chat: Annotated[Chat, Depends()]) -> StreamingResponse:
    message = {"role": "user", "content": question.text}
    stored = await chat.memory.append(chat.id, [message], user_id=chat.user, idempotency_key=question.id)
    if stored.duplicate:
        raise HTTPException(409, "Already received. Regenerate if the reply was lost.")
    return await chat.reply(stored.ids[0])


@app.post("/chats/{chat_id}/regenerate")
async def regenerate(chat: Annotated[Chat, Depends()]) -> StreamingResponse:
    reply = None
    for entry in (await chat.memory.history(chat.id, user_id=chat.user, newest_first=True, limit=10)).items:
        if entry.message["role"] == "user":
            if reply:
                await chat.memory.rewind(chat.id, before=reply.id, user_id=chat.user)
            return await chat.reply(entry.id)
        reply = entry
    raise HTTPException(404, "There is no question to answer.")

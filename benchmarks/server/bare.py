"""The bare FastAPI routes that the server is compared with. Usage: PORT REDIS_URL KEY"""

import sys

import uvicorn
from fastapi import FastAPI, Response
from pydantic import BaseModel
from redis import Redis as BlockingRedis
from redis.asyncio import Redis

port, url, key = sys.argv[1:]
app, redis, stored = FastAPI(), Redis.from_url(url), BlockingRedis.from_url(url).get(key)


class Query(BaseModel):
    session_id: str


@app.post("/redis")
async def from_redis(query: Query) -> Response:
    """The least that a server of contexts can do: read the arguments, and pass on one GET unparsed."""
    return Response(await redis.get(key), media_type="application/json")


@app.post("/unread")
async def without_arguments() -> Response:
    return Response(await redis.get(key), media_type="application/json")


@app.post("/constant")
async def constant(query: Query) -> Response:
    return Response(stored, media_type="application/json")


uvicorn.run(app, port=int(port), loop="asyncio", http="httptools", access_log=False, timeout_keep_alive=600)

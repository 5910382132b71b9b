"""A script that runs on the released code, and answers calls that come as JSON lines.

The tests import it too, for `encode` and `decode`. Only `Host` may use names that are not public.
"""

import asyncio
import json
import sys
import traceback
from contextlib import AsyncExitStack
from datetime import datetime
from types import SimpleNamespace

from memory_store import Memory, MemoryStoreError, Policy


def _tagged(value):
    if isinstance(value, datetime):
        return {"$time": value.isoformat()}
    if isinstance(value, Policy):
        return {"$policy": value.model_dump(mode="json", exclude_defaults=True)}
    names = getattr(type(value), "model_fields", None) or dir(value)
    public = {name: getattr(value, name) for name in names if not name.startswith("_")}
    return {"$object": {name: field for name, field in public.items() if not callable(field)}}


def _untagged(fields):
    match fields:
        case {"$time": text}:
            return datetime.fromisoformat(text)
        case {"$policy": policy}:
            return Policy(**policy)
        case {"$object": attributes}:
            return SimpleNamespace(**attributes)
    return fields


def encode(value):
    return json.dumps(value, default=_tagged)


def decode(line):
    return json.loads(line, object_hook=_untagged)


class Host:
    def __init__(self):
        self._clients = []
        self._worker = AsyncExitStack()

    async def connect(self, urls, **options):
        self._clients.append(Memory(*urls, **options))
        return len(self._clients) - 1

    async def memory(self, number, name, /, *arguments, **keywords):
        return await getattr(self._clients[number], name)(*arguments, **keywords)

    async def remember(self, number, text, **whose):
        await self._clients[number].tools(**whose, write=True).run("remember", {"text": text})

    async def start_worker(self, urls, **settings):
        from memory_settings import Settings
        from memory_worker.cli.service import open_worker

        opening = open_worker(Settings(_env_file=None, **settings), *urls)
        worker = await self._worker.enter_async_context(opening)
        running = asyncio.create_task(worker.run())

        async def stop():
            worker.stop()
            await running

        self._worker.push_async_callback(stop)

    async def stop_worker(self):
        await self._worker.aclose()

    async def reset(self):
        await self.stop_worker()
        while self._clients:
            await self._clients.pop().close()


async def _serve():
    import memory_settings
    import memory_store
    import memory_worker

    # Logs must not get between the replies.
    replies, sys.stdout = sys.stdout, sys.stderr
    paths = [package.__file__ for package in (memory_store, memory_settings, memory_worker)]
    print(encode(paths), file=replies, flush=True)
    host = Host()
    while line := await asyncio.to_thread(sys.stdin.readline):
        try:
            name, arguments, keywords = decode(line)
            reply = encode([None, await getattr(host, name)(*arguments, **keywords)])
        except MemoryStoreError as error:
            reply = encode([type(error).__name__, f"in the release: {error}"])
        except Exception as error:
            reply = encode([type(error).__name__, traceback.format_exc()])
        print(reply, file=replies, flush=True)


if __name__ == "__main__":
    asyncio.run(_serve())

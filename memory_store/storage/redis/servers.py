"""Getting a command to the server that has its keys: the only one, or a node of a cluster."""

import asyncio
import time
from contextlib import suppress
from operator import length_hint
from typing import Any

import hiredis
from redis import exceptions
from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.cluster import RedisCluster
from redis.asyncio.connection import AbstractConnection

from memory_store.storage.redis.clients import disconnect

Argument = str | bytes | int | float
Command = tuple[Argument, ...]

_MOST_CONNECTIONS = 128
_PIECE = 1 << 20
_LEAST_MAP_AGE = 0.1
"""Seconds before the cluster is asked again where its slots are."""


def _pack(command: Command) -> list[Any]:
    """The command in Redis's protocol, several times faster than redis-py packs it.

    A large one comes in pieces, since copying it whole would hold up the event loop.
    """
    if sum(map(length_hint, command)) <= _PIECE:
        return [hiredis.pack_command(command)]  # type: ignore[arg-type]  # typed as a tuple of one
    parts = [part if isinstance(part, bytes) else str(part).encode() for part in command]
    pieces: list[Any] = [bytearray(b"*%d\r\n" % len(parts))]
    for part in parts:
        pieces[-1] += b"$%d\r\n" % len(part)
        if len(pieces[-1]) + len(part) <= _PIECE:
            pieces[-1] += part + b"\r\n"
        else:
            pieces += [memoryview(part)[at : at + _PIECE] for at in range(0, len(part), _PIECE)]
            pieces.append(bytearray(b"\r\n"))
    return pieces


class Server:
    """Connections to one server, kept outside the pool, whose checks cost a third of a round trip."""

    def __init__(self, pool: ConnectionPool) -> None:
        self.pool = pool
        self._idle: list[AbstractConnection] = []
        # A ready client's pool raises once it is used up, so calls wait their turn here.
        self._turns = asyncio.Semaphore(min(pool.max_connections, _MOST_CONNECTIONS))

    async def send(self, command: Command) -> Any:
        """redis-py closes a connection whose command was cut short, so an idle one has no reply waiting."""
        async with self._turns:
            connection = self._idle.pop() if self._idle else self.pool.make_connection()  # type: ignore[no-untyped-call]
            try:
                if not connection.is_connected:
                    try:
                        await connection.connect()
                    except BaseException:  # it may be halfway through logging in
                        await connection.disconnect(nowait=True)
                        raise
                for piece in _pack(command):
                    await connection.send_packed_command([piece], check_health=False)
                return await connection.read_response(disable_decoding=True)
            finally:
                self._idle.append(connection)

    async def drop_idle(self) -> None:
        while self._idle:
            await self._idle.pop().disconnect(nowait=True)


class _LentServer(Server):
    """Reached through the caller's own client, with its pool and its limits."""

    def __init__(self, client: Redis) -> None:
        super().__init__(client.connection_pool)
        self._client = client

    async def send(self, command: Command) -> Any:
        async with self._turns:
            return await self._client.execute_command(*command, NEVER_DECODE=True)  # type: ignore[no-untyped-call]


class Single:
    """One primary, which Sentinels may replace."""

    def __init__(self, client: Redis, owned: bool) -> None:
        self._client, self._owned = client, owned
        self._server = Server(client.connection_pool) if owned else _LentServer(client)

    async def server_of(self, tag: str) -> Server:
        return self._server

    def forget_map(self) -> None:
        """There is none: each new connection asks the Sentinels."""

    async def close(self) -> None:
        await self._server.drop_idle()
        if self._owned:
            await disconnect(self._client)


class Cluster:
    """redis-py's cluster client finds the nodes and their slots, and commands go straight to the node.

    Its own way of sending closes the connections to every node when one fails, and it follows a slot that
    is moving, where our scripts must wait.
    """

    def __init__(self, client: RedisCluster, owned: bool, socket_timeout: float | None) -> None:
        self._client, self._owned, self._socket_timeout = client, owned, socket_timeout
        self._first_nodes = dict(client.nodes_manager.startup_nodes)
        self._servers: dict[str, Server] = {}
        self._by_tag: dict[str, Server] = {}
        self._mapping: asyncio.Task[None] | None = None
        self._mapped_at: float | None = None

    async def server_of(self, tag: str) -> Server:
        if tag not in self._by_tag:
            if self._mapped_at is None:
                await asyncio.shield(self._start_mapping())
            node = self._client.get_node_from_key(tag)
            if node is None:
                raise exceptions.SlotNotCoveredError(tag)
            if node.name not in self._servers:
                options = node.connection_kwargs | {"socket_timeout": self._socket_timeout, "retry": None}
                self._servers[node.name] = Server(ConnectionPool(node.connection_class, 2**31, **options))
            self._by_tag[tag] = self._servers[node.name]
        return self._by_tag[tag]

    def forget_map(self) -> None:
        """Ask where the slots are now. Meanwhile, calls to the other nodes go on by the old map."""
        if time.monotonic() - (self._mapped_at or 0) > _LEAST_MAP_AGE:
            self._start_mapping()

    def _start_mapping(self) -> asyncio.Task[None]:
        if self._mapping is None or self._mapping.done():
            self._mapping = asyncio.create_task(self._map())
            # If it fails, the call that fails next starts another.
            self._mapping.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._mapping

    async def _map(self) -> None:
        # redis-py keeps only the nodes that it found last, and all of those may have new addresses by now.
        self._client.nodes_manager.startup_nodes.update(self._first_nodes)
        first = self._mapped_at is None
        await (self._client.initialize() if first else self._client.nodes_manager.initialize())
        self._by_tag, self._mapped_at = {}, time.monotonic()

    async def close(self) -> None:
        if self._mapping:
            self._mapping.cancel()
            await asyncio.wait([self._mapping])
        for server in self._servers.values():
            await server.drop_idle()
            await server.pool.disconnect()
        if self._owned:
            with suppress(exceptions.RedisError):
                await self._client.aclose()
        self._by_tag, self._mapped_at = {}, None

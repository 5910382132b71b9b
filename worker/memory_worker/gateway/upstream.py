"""The model's server. Its URL and key come from the settings alone, and no header of a request reaches it."""

from typing import TYPE_CHECKING, Any, Self

from memory_settings import Settings
from memory_settings.namespaces import read_namespaces
from memory_settings.relaying import Relaying
from memory_store import Policy
from memory_store.codec import encode

if TYPE_CHECKING:
    import aiohttp

_CONNECT_SECONDS = 10


class UpstreamError(Exception):
    """The upstream can't be reached, or broke off. The text is safe to show: it names no URL."""

    @classmethod
    def of(cls, error: Exception) -> Self:
        return cls(f"the model's server failed: {type(error).__name__}")


class Upstream:
    def __init__(self, settings: Relaying) -> None:
        # Importing aiohttp takes a tenth of a second, which a server with no gateway is spared.
        import aiohttp

        base, mark, query = (settings.upstream_url or "").partition("?")
        self._base, self._query = base.rstrip("/"), mark + query
        key = settings.upstream_api_key
        self._headers = {"Authorization": f"Bearer {key.get_secret_value().strip()}"} if key else {}
        self.policy = Policy(**settings.gateway_policy) if settings.gateway_policy else None
        self.prefix_reuse = settings.gateway_prefix_reuse
        self.errors = (aiohttp.ClientError, TimeoutError)
        """What reading a response can raise."""
        self._takes_stream_options = True
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=settings.upstream_timeout),
        )

    async def close(self) -> None:
        await self._session.close()

    async def models(self) -> "aiohttp.ClientResponse":
        return await self._send("GET", "/models", None)

    async def complete(self, body: dict[str, Any], *, adds_usage: bool = False) -> "aiohttp.ClientResponse":
        """With `adds_usage`, a stream is asked to end with its token counts, if the server can do that."""
        if adds_usage and self._takes_stream_options:
            options = {**(body.get("stream_options") or {}), "include_usage": True}
            response = await self.complete(body | {"stream_options": options})
            if response.status not in (400, 422) or b"stream_options" not in await self.read(response):
                return response
            self._takes_stream_options = False
        return await self._send("POST", "/chat/completions", encode(body)[0])

    async def read(self, response: "aiohttp.ClientResponse") -> bytes:
        try:
            return await response.read()
        except self.errors as error:
            raise UpstreamError.of(error) from None

    async def _send(self, method: str, path: str, body: bytes | None) -> "aiohttp.ClientResponse":
        headers = self._headers | ({"Content-Type": "application/json"} if body else {})
        try:
            return await self._session.request(
                method, self._base + path + self._query, data=body, headers=headers, allow_redirects=False
            )
        except self.errors as error:
            raise UpstreamError.of(error) from None


class Upstreams:
    """The upstream of each namespace that has one."""

    def __init__(self, settings: Settings, namespaces: set[str]) -> None:
        changes = read_namespaces(settings.namespaces, Relaying)
        own = {name: settings.model_copy(update=changes.get(name)) for name in namespaces}
        self._settings = {name: each for name, each in own.items() if each.upstream_url}
        self.by_namespace: dict[str, Upstream] = {}

    async def __aenter__(self) -> Self:
        self.by_namespace |= {name: Upstream(each) for name, each in self._settings.items()}
        return self

    async def __aexit__(self, *error: object) -> None:
        for upstream in self.by_namespace.values():
            await upstream.close()

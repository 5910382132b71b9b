"""Who may call: the holder of a key, or, with no keys, a program on this machine."""

import re
from hashlib import sha256
from hmac import compare_digest

from starlette.datastructures import Headers

from memory_settings import Settings
from memory_settings.serving import read_keys
from memory_worker.http.errors import Refusal

_LOOPBACK = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)


def _digest(key: str) -> bytes:
    """Digests all have one length, so the time that a comparison takes does not reveal a key's length."""
    return sha256(key.encode()).digest()


def _presented(headers: Headers) -> bytes:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return _digest(key.strip() if scheme.lower() == "bearer" else "")


class Access:
    def __init__(self, settings: Settings) -> None:
        self._default = settings.namespace
        self._keys = [
            (_digest(key), namespace or self._default)
            for key, namespace in read_keys(settings.http_keys).items()
        ]
        metrics_key = settings.http_metrics_key
        self._metrics_key = None if metrics_key is None else _digest(metrics_key.get_secret_value())
        self.keyed = bool(self._keys)
        self.namespaces = {namespace for _, namespace in self._keys} or {self._default}

    def namespace(self, headers: Headers) -> str:
        """The one namespace that this request may see."""
        if not self.keyed:
            return self._default
        presented = _presented(headers)
        found = [namespace for key, namespace in self._keys if compare_digest(key, presented)]
        if not found:
            raise Refusal("unauthorized", "send a key of this server, as Authorization: Bearer KEY")
        return found[0]

    def sees_all_metrics(self, headers: Headers) -> bool:
        if not self.keyed:
            return True
        return self._metrics_key is not None and compare_digest(self._metrics_key, _presented(headers))

    def check_site(self, headers: Headers) -> None:
        """On a server with no keys, refuse requests that another site's page makes through a browser."""
        if self.keyed:
            return
        host = headers.get("host", "")
        # Stops DNS rebinding: a site whose name resolves to loopback would count as the same origin.
        if not _LOOPBACK.fullmatch(host):
            raise Refusal("cross_site", "with no MEMORY_HTTP_KEYS, the Host must be localhost or 127.0.0.1")
        foreign = headers.get("origin") not in (None, f"http://{host}")
        # Images and scripts send no Origin. A link may be followed: its page can't read what opens.
        embedded = (
            headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and headers.get("sec-fetch-dest") != "document"
        )
        if foreign or embedded:
            raise Refusal("cross_site", "pages of other sites can't call this server")

"""What the routes work with."""

import copy
from typing import Self

from starlette.requests import Request

from memory_settings import Settings
from memory_store import Memory, Policy
from memory_store.policy import policy_text
from memory_store.storage.stores import Stores
from memory_worker.http.access import Access
from memory_worker.http.meter import Meter


class ServedMemory(Memory):
    """One client stands for all of the server's callers, who each have a policy of their own."""

    @property
    def stores(self) -> Stores:
        return self._stores

    def with_policy(self, policy: Policy) -> Self:
        other = copy.copy(self)
        other._policy, other._policy_text = policy, policy_text(policy)
        return other


class Service:
    def __init__(self, settings: Settings, memory: ServedMemory) -> None:
        self.access = Access(settings)
        self.meter = Meter()
        self.stores = memory.stores
        self.max_body = settings.http_max_body
        self.tenants = {name: memory.with_namespace(name) for name in self.access.namespaces}


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def tenant(request: Request) -> ServedMemory:
    """The client of the namespace that the request may see."""
    service = service_of(request)
    namespace = request.scope["namespace"] = service.access.namespace(request.headers)
    return service.tenants[namespace]

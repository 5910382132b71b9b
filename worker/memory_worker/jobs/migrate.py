"""The migration job: bring the sessions and users that nobody has touched since an upgrade up to date."""

import time

from memory_worker.jobs.base import Services

_TURN = 30.0
"""Seconds after which a run ends. The next one goes on where it stopped."""


async def migrate_the_rest(services: Services) -> None:
    """Users go first, since a session's rebuild reads its owner's document."""
    deadline = time.monotonic() + _TURN
    for collection in (services.stores.users, services.stores.sessions):
        while await collection.migrator.sweep():
            if time.monotonic() > deadline:
                return

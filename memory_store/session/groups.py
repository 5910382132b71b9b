"""Finding what a user has said in groups."""

from collections.abc import AsyncIterator

from memory_store.messages.stored import StoredMessage
from memory_store.names import GROUP, UserRef
from memory_store.session.archive import drain_all
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.stores import Stores

_PAGE = 200


async def archive_groups(stores: Stores, namespace: str) -> list[str]:
    """Archive what waits in the namespace's groups, which Redis lists as one range.

    Returns the keys of those that can't be read.
    """
    return await drain_all(stores, await stores.live.unarchived(namespace, GROUP))


async def groups_of(stores: Stores, user: UserRef) -> list[str]:
    """Keys of the groups that hold a message of this speaker, whichever agent they have."""
    await archive_groups(stores, user.namespace)
    return await stores.messages.groups_of(user.shared.key)


async def said_by(stores: Stores, doc: SessionDoc, user: UserRef) -> AsyncIterator[list[StoredMessage]]:
    """The speaker's archived messages in a group, in order and a page at a time."""
    seqs = sorted((await stores.messages.of_speaker(doc, user.shared.key)).values())
    for start in range(0, len(seqs), _PAGE):
        yield await stores.messages.at(doc, seqs[start : start + _PAGE])

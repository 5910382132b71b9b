"""Running the migrations on the documents of sessions and users in MongoDB."""

from contextlib import suppress
from copy import deepcopy
from typing import Literal

from memory_store.errors import Damaged
from memory_store.storage import migrations, versions
from memory_store.storage.migrations.step import MALFORMED, Database
from memory_store.storage.mongo.connection import TOUCH, Document, guarded
from memory_store.storage.races import Race, a_few_at_once, turn_at

Name = Literal["sessions", "users"]
_KINDS = {"sessions": versions.SESSION, "users": versions.USER}
_SWEPT_AT_ONCE = 500


class DocumentMigrator:
    def __init__(self, database: Database, name: Name) -> None:
        self._database, self._name = database, name
        self._collection = database.mongo.collection(name)
        self._progress = database.mongo.collection("migrations")
        self._is_swept = False

    async def migrate(self, key: str) -> None:
        """Bring a document up to date, if it isn't. One that a migration can't read raises `Damaged`."""
        race = Race()
        async with turn_at(self, key):  # of many callers in this process, one does the work
            while old := await guarded(self._collection.find_one)({"_id": key}):
                if not versions.is_older(old.get("format", 1)):
                    return
                if await self._save(old, await self.run_hooks(old)):
                    return
                await race.lost()

    async def run_hooks(self, old: Document) -> Document:
        """The document as the migrations leave it. It is not saved."""
        new = deepcopy(old)
        try:
            for migration in migrations.after(old.get("format", 1)):
                if hook := migration.session if self._name == "sessions" else migration.user:
                    await hook(self._database, new)
            # The new revision fails the saves that an older program has in flight, and has Redis rebuilt.
            return new | {"format": versions.FORMAT, "revision": old.get("revision", 0) + 1}
        except MALFORMED as error:
            raise Damaged(f"{_KINDS[self._name].name} is damaged: it can't be migrated") from error

    @guarded
    async def _save(self, old: Document, new: Document) -> bool:
        """Write only the fields that changed, since workers update some others without a new revision."""
        changed = {name: value for name, value in new.items() if name not in old or old[name] != value}
        removed = dict.fromkeys(old.keys() - new.keys(), "")
        seen = {name: old.get(name) for name in ("_id", *changed, *removed)}
        update = {"$set": changed, **TOUCH} | ({"$unset": removed} if removed else {})
        return bool((await self._collection.update_one(seen, update)).matched_count)

    async def sweep(self) -> bool:
        """Migrate the next page of documents, in the order of their keys. Returns whether there are more.

        How far this has got is kept in MongoDB, so that any worker can go on from there.
        """
        if self._is_swept:
            return False
        name = f"{self._name}.{versions.FORMAT}"
        progress = await guarded(self._progress.find_one)({"_id": name}) or {}
        if progress.get("done"):
            self._is_swept = True
            return False
        page = await self._page(progress.get("after", ""))

        async def migrate(key: str) -> None:
            with suppress(Damaged):  # it is reported when it is used, and must not hold up the others
                await self.migrate(key)

        await a_few_at_once([d["_id"] for d in page if versions.is_older(d.get("format", 1))], migrate)
        reached = {"done": len(page) < _SWEPT_AT_ONCE, "after": page[-1]["_id"] if page else ""}
        await guarded(self._progress.update_one)({"_id": name}, {"$max": reached}, upsert=True)
        return not reached["done"]

    @guarded
    async def _page(self, after: str) -> list[Document]:
        cursor = self._collection.find({"_id": {"$gt": after}}, ["format"], sort=[("_id", 1)])
        return await cursor.limit(_SWEPT_AT_ONCE).batch_size(_SWEPT_AT_ONCE).to_list(None)

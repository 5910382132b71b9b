"""What the inspector's page shows, ready for JSON. It may change with the page in any release.

Looking must not change what is looked at: no call here archives, names an owner, or counts as a model call.
"""

from dataclasses import asdict, dataclass
from itertools import chain
from operator import itemgetter
from typing import Any

from memory_store.checks import MAX_ID_LENGTH, check_id, check_number
from memory_store.codec import dumps
from memory_store.errors import InvalidInput, Unavailable
from memory_store.inspector.conditions import parse_condition
from memory_store.inspector.listing import list_sessions
from memory_store.inspector.snapshot import Look, note_fields, snapshot
from memory_store.inspector.status import stamp_of, status_of
from memory_store.names import session_ref, user_ref
from memory_store.search.searcher import Searcher, check_query, check_scope
from memory_store.session.browse import MAX_PAGE, session_filter
from memory_store.session.namespace import settings_of
from memory_store.session.read import Reader
from memory_store.session.rules import Caller
from memory_store.session.user_notes import records_of
from memory_store.storage.mongo.session_filter import SessionFilter
from memory_store.storage.stores import Stores

_MOST_ROWS = 1000


@dataclass(frozen=True, slots=True)
class Inspector:
    stores: Stores
    reader: Reader
    searcher: Searcher
    namespace: str

    async def sessions(
        self,
        find: str = "",
        limit: int = 50,
        agent_id: str | None = None,
        speaker_id: str | None = None,
        where: str | None = None,
        mentions: str | None = None,
    ) -> dict[str, Any]:
        """Sessions by last activity, users, and the namespace's settings.

        Args:
            find: The id of a session or a user, padded or not, or part of one.
            where: A condition on metadata, as it was typed.
        """
        if not isinstance(find, str) or not isinstance(where, str | None):
            raise InvalidInput("find and where must be strings")
        check_number(limit, "limit", 1, MAX_PAGE)
        part, namespace = find.strip()[: MAX_ID_LENGTH + 1], self.namespace
        metadata = parse_condition(where) if where else None
        wanted = session_filter(namespace, None, agent_id, speaker_id, metadata, mentions)
        wanted = wanted._replace(containing=dumps(part)[1:-1])
        try:
            sessions, more = await list_sessions(self.stores, wanted, limit)
            settings = await settings_of(self.stores, wanted.namespace)
            ids = [each for each in dict.fromkeys([find, part]) if 0 < len(each) <= MAX_ID_LENGTH]
            session = [each for each in ids if await self._has_session(each)]
            user = [each for each in ids if await self.user(each, 1)]
        except Unavailable as error:
            return {"namespace": namespace, "problem": str(error)}
        owners = (each["user_id"] or "" for each in sessions)
        users = [*user, *(owner for owner in owners if part and part.lower() in owner.lower())]
        return {
            "namespace": namespace,
            "settings": asdict(settings) | {"max_age": settings.max_age and settings.max_age.total_seconds()},
            "sessions": sessions,
            "more": more,
            "users": list(dict.fromkeys(users)),
            "exact": {"session": session[0]} if session else {"user": user[0]} if user else None,
        }

    async def session(
        self,
        session_id: str,
        query: str = "",
        recall_from: str = "user",
        value: str = "",
        around: int | None = None,
        earlier: int = 50,
        later: int = 0,
        seen: str | None = None,
    ) -> dict[str, Any]:
        """The session's status; and its snapshot, unless `seen` is still its stamp.

        Args:
            value: Text to look for in the context.
            around: The snapshot has `earlier` messages ahead of this seq, and `later` ones from it on.
                Without it, they are the newest.
        """
        caller = Caller(session_ref(self.namespace, check_id(session_id, "session_id")))
        if not isinstance(value, str):
            raise InvalidInput("value must be a string")
        look = Look(
            check_query(query),
            check_scope(recall_from),
            value.strip(),
            None if around is None else check_number(around, "around", 1, 10**15),
            check_number(earlier, "earlier", 0, _MOST_ROWS),
            check_number(later, "later", 0, _MOST_ROWS),
        )
        # The stamp is taken first, so that a change during the snapshot shows in the next one.
        state = await self.stores.live.state(caller.ref.key)
        try:
            stamp, problem = await stamp_of(self.stores, caller.ref.key, state), None
        except Unavailable as error:
            if state is None:
                raise
            stamp, problem = None, str(error)
        if not (stamp or problem):
            return {"missing": True}
        reply = {"status": await status_of(self.stores, caller.ref.key, state), "stamp": stamp}
        if stamp and stamp == seen:
            return reply
        taken = await snapshot(self.stores, self.reader, self.searcher, caller, look, problem)
        return reply | {"snapshot": taken, "stamp": stamp if taken["is_whole"] else None}

    async def user(self, user_id: str, limit: int = 50) -> dict[str, Any] | None:
        """A user's sessions and groups, and their notes by agent. None if there are none."""
        user = user_ref(self.namespace, check_id(user_id, "user_id"))
        check_number(limit, "limit", 1, MAX_PAGE)
        sessions, more = await list_sessions(self.stores, SessionFilter(user.namespace, user), limit)
        groups, more_groups = await list_sessions(
            self.stores, SessionFilter(user.namespace, speaker=user), limit
        )
        sessions = sorted([*sessions, *groups], key=itemgetter("active_at"), reverse=True)
        sessions, more = sessions[:limit], more or more_groups or len(sessions) > limit
        notes = {
            agent: [note_fields(note) for note in (*record.notes, *record.history, *record.account)]
            + [note_fields(note) | {"status": "hidden"} for note in chain(*record.hidden.values())]
            for agent, record in (await records_of(self.stores, user)).items()
        }
        if not (sessions or any(notes.values())):
            return None
        agents = sorted(filter(None, {*notes, *(each["agent_id"] for each in sessions)}))
        records = [{"agent_id": agent, "notes": notes.get(agent, [])} for agent in (None, *agents)]
        return {"sessions": sessions, "more": more, "records": records}

    async def _has_session(self, session_id: str) -> bool:
        key = session_ref(self.namespace, session_id).key
        return bool(await stamp_of(self.stores, key, await self.stores.live.state(key)))

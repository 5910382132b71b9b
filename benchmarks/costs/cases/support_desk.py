"""A namespace with 10,000 and with 100,000 tickets. The same 100 of the oldest have the agent that is sought.

One ticket is made through the client. The others are copies of its documents, written straight to MongoDB.
"""

from typing import Any

from benchmarks.costs.bench import Bench
from memory_store.codec import dumps
from memory_store.names import session_ref, user_ref
from memory_store.session.metadata import check_where
from memory_store.storage.mongo.mentions import first_ids

_NAMESPACE = "default"
_SOUGHT = 100
_AT_ONCE = 5000


async def run(bench: Bench) -> None:
    for size in bench.sizes(10_000, 100_000):
        async with bench.memory() as memory:
            await memory.append("model", [_message(0)], user_id="model", agent_id="model")
            await memory.update_session("model", metadata={"status": "model"})
            _seed(bench, size)
            first = await memory.sessions(agent_id="billing", limit=_SOUGHT // 2)
            listings: list[tuple[str, int, dict[str, Any]]] = [
                ("`sessions(agent_id=)`, a page of 100", _SOUGHT, {"agent_id": "billing"}),
                ("The same, by last append", _SOUGHT, {"agent_id": "billing", "order": "active"}),
                ("The same, a later page of 50", _SOUGHT // 2, {"agent_id": "billing", "cursor": first.next}),
                ("`sessions(where=)`, 100 with a common value", _SOUGHT, {"where": {"status": "open"}}),
                ("The same, and a rare value", _SOUGHT, {"where": {"status": "open", "queue": "billing"}}),
                ("`sessions(mentions=)`, one session", 1, {"mentions": "INV-2024-000042"}),
            ]
            for what, expected, filters in listings:
                with bench.row(what, size):
                    page = await memory.sessions(**filters)
                if len(page.items) != expected:
                    raise RuntimeError(f"{what}: {len(page.items)} sessions, not {expected}")
            with bench.row("A hand-over", size):
                await memory.update_session("ticket 500", agent_id="maria")
        bench.empty()


def _message(number: int) -> dict[str, str]:
    return {"role": "user", "content": f"Invoice INV-2024-{number:06} was charged twice."}


def _seed(bench: Bench, size: int) -> None:
    sessions, messages = bench.raw_mongo["sessions"], bench.raw_mongo["messages"]
    (session,), (message,) = sessions.find(), messages.find()

    def ticket(number: int) -> tuple[dict[str, Any], dict[str, Any]]:
        ref, owner = session_ref(_NAMESPACE, f"ticket {number}"), user_ref(_NAMESPACE, f"user {number}")
        agent = "billing" if number <= _SOUGHT else f"bot {number % 10}"
        metadata, text = {"status": "open", "queue": agent}, dumps(_message(number))
        names = {"_id": ref.key, "id": ref.id, "owner": owner.id, "user": owner.key, "agent": dumps(agent)}
        times = {name: session[name] + number for name in ("created", "active")}
        tags = {"metadata": dumps(metadata), "metadata_hashes": check_where(ref.namespace, metadata)}
        place = {"_id": message["_id"].replace(session["_id"], ref.key), "session": ref.key}
        content = {"json": text, "ids": first_ids(ref.namespace, text)}
        return session | names | times | tags, message | place | content

    for start in range(1, size + 1, _AT_ONCE):
        tickets = [ticket(number) for number in range(start, min(start + _AT_ONCE, size + 1))]
        sessions.insert_many(each for each, _ in tickets)
        messages.insert_many(each for _, each in tickets)

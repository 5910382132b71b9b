"""Bugs to plant, to show that the checker finds them. Each patches the product inside a child process."""

import itertools
from dataclasses import replace


def _lose_messages():
    """Archiving leaves out a message now and then."""
    from memory_store.storage.mongo.messages import Messages

    insert = Messages.insert
    Messages.insert = lambda self, sessions: insert(
        self, [(doc, [row for row in rows if row.seq % 20 != 7]) for doc, rows in sessions]
    )


def _store_resends():
    """The client takes an append that it sends again for a new one."""
    from memory_store.session import append

    original = append.append
    append.append = lambda *arguments: original(*arguments[:5], None, *arguments[6:])


def _skip_in_summary():
    """The summarizer isn't shown the last message of a batch."""
    from memory_worker.summarizers.llm import LLM

    summarize = LLM.summarize
    LLM.summarize = lambda self, task: summarize(
        self, replace(task, messages=task.messages[:-1] or task.messages)
    )


def _undercount():
    """Every other message is counted at half of its cost."""
    from memory_store.session import append

    cost_of, shares = append.cost_of, itertools.cycle([1, 2])
    append.cost_of = lambda *arguments: cost_of(*arguments) // next(shares)


def _keep_erased():
    """An erasure leaves the notes as they are."""
    from memory_store.erasure import erase

    erase.roll_back = lambda record, seq: record


def _show_private_notes():
    """A group's summarizer is shown all that is known of each speaker."""
    from memory_worker.user_memory import speakers

    async def everything(stores, doc, speaker, inherited):
        return list((await stores.users.get(speaker.key)).notes().notes)

    speakers.said_here = everything


def _never_expire():
    """Archived sessions stay in Redis."""
    from memory_store.storage.redis.sessions import Sessions

    acknowledge = Sessions.acknowledge
    Sessions.acknowledge = lambda self, archived, ttl: acknowledge(self, archived, 1e6)


PLANTS = {
    "lose-messages": ("worker", _lose_messages),
    "store-resends": ("writer", _store_resends),
    "skip-in-summary": ("worker", _skip_in_summary),
    "undercount": ("writer", _undercount),
    "keep-erased": ("writer", _keep_erased),
    "show-private-notes": ("worker", _show_private_notes),
    "never-expire": ("worker", _never_expire),
}


def plant(names, role):
    for name in names:
        where, patch = PLANTS[name]
        if where == role:
            patch()

import re

from tests.notes.helpers import as_json, asked
from tests.support.chat import entries, text, user


async def speak(memory, speaker, words, group="g", name=None, **options):
    message = user(words) | ({"name": name} if name else {})
    return await memory.append(group, [message], speaker_id=speaker, **options)


async def who_said_what(memory, group="g"):
    return [(entry.speaker_id, entry.message["content"]) for entry in await entries(memory, group)]


def noting_facts(body):
    """A model that notes each sentence "I ..." of a user, and whose summary repeats all that it was shown."""
    changes = [
        {"op": "add", "about": "user", "text": words, "quote": words, "first": int(seq), "last": int(seq)}
        for seq, words in re.findall(r"^\[(\d+)\] user[^:\n]*: (I .*)", asked(body), re.MULTILINE)
    ]
    return as_json(*changes, summary=" ".join(re.findall(r"\b[a-z]+ium\b", asked(body))))


async def notes_of(memory, user_id, **options):
    return [note.text for note in await memory.notes(user_id=user_id, **options)]


async def reachable(memory, group, speaker, query):
    """All that a model in the group can get to while it answers this speaker."""
    tools = memory.tools(group, write=True)
    found = [
        text(await memory.context(group, speaker_id=speaker, query=query, recall_from=scope))
        for scope in ("user", "session")
    ]
    found += [
        await tools.run("search_memory", {"query": query}),
        await tools.run("expand_memory", {"first": 1, "last": 40}),
        await tools.run("list_notes", {}),
        *(note.text + note.quote for note in await memory.notes(session_id=group, history=True)),
    ]
    return "\n".join(found)

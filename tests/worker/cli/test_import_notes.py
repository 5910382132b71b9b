"""An export and an import carry a user's profile, its past, and what they have had forgotten."""

import json

import pytest

from tests.notes.helpers import say, texts
from tests.support.chat import user

ANA = {"user_id": "ana"}


@pytest.mark.system
async def test_what_no_reading_would_write_again_comes_back(cli, memory, worker):
    await say(memory, [user("I have HIV."), user("My address is 12 Elmhurst Lane.")], "a", "profiled", **ANA)
    await say(memory, [user("Please forget that I have HIV.")], "b", "profiled", **ANA)
    await memory.forget("address", **ANA)
    await memory.add_note("Pro", key="plan", **ANA)
    await memory.add_note("Basic", key="plan", **ANA)
    await memory.tools(**ANA, write=True).run("remember", {"text": "Likes tea."})
    file = cli.file(*map(json.loads, (await cli.text("export", "--user", "ana")).splitlines()))

    copy = memory.with_namespace("copy")
    for _ in range(2):
        await cli.text("import", file, "--namespace", "copy")
    for session_id in "ab":
        await copy.flush(session_id, until="profiled")
    notes, copies = [
        {(n.id, n.text, n.key, n.at, n.until, n.status) for n in await each.notes(**ANA, history=True)}
        for each in (memory, copy)
    ]
    assert copies == notes
    assert len(copies) == 3
    assert await copy.search("HIV Elmhurst", **ANA) == []

    await copy.unforget(**ANA)
    await copy.flush("a", until="profiled")
    assert "I have HIV" in str(await texts(copy, **ANA))
    assert await copy.search("Elmhurst", **ANA) == []

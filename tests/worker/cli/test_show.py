import json
import re
from datetime import UTC, datetime

import pytest

from memory_store import Policy
from memory_worker import lookup
from memory_worker.local import free_port
from tests.support.chat import assistant, call, result, rounds, system, user

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)
ACTIVE = "[red]hi[/red] :smile: \x1b]0;title\x07\x1b[2J\x9b31m\rover\u202e"


@pytest.fixture
async def folded(connect, worker):
    memory = await connect(policy=Policy(max_tokens=600))
    opening = [
        system("Be brief."),
        user("Order A-58213 broke."),
        assistant("The gasket is made of silicone."),
    ]
    await memory.append("chat", [*opening, *rounds(30)], user_id="u-7")
    await memory.flush("chat", until="summarized")
    return memory


async def test_context_is_what_the_client_gets(cli, folded):
    expected = await folded.context("chat", instructions="Be kind.", max_tokens=500)
    flags = ("--instructions", "Be kind.", "--max-tokens", 500)
    found = await cli.json("context", "chat", *flags)
    assert (found["messages"], found["tokens"], found["budget"]) == (expected.messages, expected.tokens, 500)
    assert found["coverage"]["summarized"] == list(map(list, expected.coverage.summarized)) != []
    text = await cli.text("context", "chat", *flags)
    assert text.startswith("system\n    Be kind.\n")
    assert re.search(rf"^tokens +{expected.tokens} of 500 \(pins \d+, memory", text, re.MULTILINE)


async def test_a_query_recalls_and_search_finds(cli, folded):
    recalled = await cli.json("context", "chat", "--query", "gasket", "--recall-tokens", 100)
    assert any(first <= 3 <= last for first, last in recalled["coverage"]["recalled"])
    for scope in (("--session", "chat"), ("--user", "u-7")):
        (hit,) = await cli.json("search", "gasket", *scope, "--limit", 1)
        assert (hit["session_id"], hit["seq"]) == ("chat", 3)
    assert "    The gasket is made of silicone.\n" in await cli.text("search", "gasket", "--user", "u-7")


async def test_context_answers_while_mongodb_is_down(cli, memory, monkeypatch):
    await memory.append("chat", [user("hello")])
    monkeypatch.setenv("MEMORY_MONGO_URL", f"mongodb://127.0.0.1:{free_port()}/?serverSelectionTimeoutMS=50")
    found = await cli.json("context", "chat")
    assert (found["messages"], found["degraded"]) == ([user("hello")], ["mongodb_unavailable"])
    assert "MongoDB is unavailable" in await cli.error("history", "chat")


async def test_stats_and_notes(cli, folded):
    stats = await cli.json("stats", "chat")
    assert (stats["messages"], stats["rounds"], stats["policy"]["max_tokens"]) == (63, 31, 600)
    assert re.search(r"^messages +63 in 31 rounds$", await cli.text("stats", "chat"), re.MULTILINE)
    notes = await folded.notes(session_id="chat")
    assert [note["id"] for note in await cli.json("notes", "chat")] == [note.id for note in notes] != []
    assert "A-58213" in await cli.text("notes", "chat", "--history")
    await folded.add_note("Lives in Porto.", user_id="u-7")
    assert "Lives in Porto." in await cli.text("notes", "--user", "u-7")


async def test_history_shows_calls_and_media_in_words(cli, memory):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    asked = user([{"type": "text", "text": "看这个\nuser"}, image], name="li")
    await memory.append("chat", [asked, call("c1", arguments='{"a": 1}'), result("c1", "ok")], at=NOON)
    assert (await cli.text("history", "chat")).splitlines() == [
        "1  2025-03-01 12:00:00+00:00  user li",
        "    看这个",
        "    user",
        "    [image]",
        "2  2025-03-01 12:00:00+00:00  assistant",
        '    lookup({"a": 1})',
        "3  2025-03-01 12:00:00+00:00  tool",
        "    ok",
    ]


async def test_lists_go_on_past_a_page(cli, memory, monkeypatch):
    monkeypatch.setattr(lookup, "_PAGE", 2)
    for number in range(5):
        await memory.append(f"s{number}", rounds(3), user_id=f"u-{number % 2}")
    await memory.with_namespace("other").append("apart", rounds(1))

    async def names(*flags):
        return [each["session_id"] for each in await cli.json("sessions", *flags)]

    assert await names() == ["s4", "s3", "s2", "s1", "s0"]
    assert await names("--user", "u-1") == ["s3", "s1"]
    assert await names("--limit", 3) == ["s4", "s3", "s2"]
    await memory.append("s1", rounds(1))
    assert await names("--order", "active", "--limit", 3) == ["s1", "s4", "s3"]
    assert await names("--namespace", "other") == ["apart"]
    monkeypatch.setenv("MEMORY_NAMESPACE", "other")
    assert await names() == ["apart"]
    newest = await cli.json("history", "s0", "--newest-first", "--limit", 3, "--namespace", "default")
    assert [entry["seq"] for entry in newest] == [6, 5, 4]


async def test_an_unknown_session_is_pointed_out(cli):
    for command in ("context", "history", "stats", "notes"):
        answer = await cli.run(command, "typo", "--json")
        assert answer.exit_code == 0
        assert re.search("Note: .*'typo'.* namespace 'default'", answer.stderr)
        json.loads(answer.stdout)


async def test_users_text_stays_text(cli, memory):
    odd = user(ACTIVE + "\ud83d", name=ACTIVE)
    await memory.append(ACTIVE, [odd], user_id=ACTIVE)
    await memory.add_note(ACTIVE, session_id=ACTIVE)
    commands = [
        *([name, ACTIVE] for name in ("context", "history", "stats", "notes", "export")),
        ["sessions"],
        ["search", "hi", "--session", ACTIVE],
        ["import", cli.file({"id": ACTIVE, "messages": [odd]})],
    ]
    for command in [*commands, *([*each, "--json"] for each in commands), ["delete", ACTIVE, "--yes"]]:
        text = await cli.text(*command, color=True)
        assert "[red]hi[/red] :smile: \\" in text
        assert text.replace("\n", "").isprintable(), command
    assert (await cli.error("import", ACTIVE)).isprintable()


async def test_json_gives_odd_text_back_exactly(cli, memory):
    await memory.append("chat", [user(ACTIVE + "\ud83d")])
    assert (await cli.json("history", "chat"))[0]["message"] == user(ACTIVE + "\ud83d")

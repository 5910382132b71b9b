"""`import` with MEMORY_REDACT."""

from tests.support.chat import assistant, transcript, user

CHAT = [user("Hello."), user("My card is 4111 1111 1111 1111."), assistant("Thanks.")]
REDACTED = [CHAT[0], user("My card is [redacted]."), CHAT[2]]


async def test_a_file_is_redacted_and_stored_once_as_it_grows(cli, memory, monkeypatch):
    monkeypatch.setenv("MEMORY_REDACT", "secrets")
    for messages in (CHAT, CHAT, [*CHAT, user("Bye.")]):
        await cli.json("import", cli.file(messages))
    assert await transcript(memory, "chat") == [*REDACTED, user("Bye.")]


async def test_what_was_imported_before_the_setting_is_not_stored_again(cli, memory, monkeypatch):
    await cli.json("import", cli.file(CHAT))
    monkeypatch.setenv("MEMORY_REDACT", "secrets")
    await cli.json("import", cli.file([*CHAT, CHAT[1]]))
    assert await transcript(memory, "chat") == [*CHAT, REDACTED[1]]

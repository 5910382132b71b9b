"""`memory-store namespace`."""

NOTHING = {"max_age": None, "max_bytes": None, "profile_keys": {}}


async def test_settings_are_set_shown_and_lifted(cli):
    assert await cli.json("namespace") == NOTHING
    options = "--max-age", "90d", "--max-bytes", "5MiB", "--profile-keys", '{"套餐": "Plan\\u001b[2J"}'
    assert "--yes" in await cli.error("namespace", *options)
    assert await cli.json("namespace") == NOTHING
    shown = await cli.text("namespace", *options, "--yes")
    assert shown.split() == [
        "max_age",
        "90d",
        "max_bytes",
        "5,242,880",
        "profile",
        "key",
        "套餐:",
        r"Plan\x1b[2J",
    ]
    assert await cli.json("namespace", "--namespace", "other") == NOTHING
    # A longer age erases nothing, so it needs no confirmation.
    after = await cli.json("namespace", "--max-age", "100d", "--max-bytes", "none", "--profile-keys", "none")
    assert after == NOTHING | {"max_age": 8_640_000}


async def test_a_value_that_is_not_understood_is_refused(cli):
    for option, value in (("--max-age", "30"), ("--max-bytes", "lots"), ("--profile-keys", "plan")):
        assert f"{option} takes" in await cli.error("namespace", option, value, "--yes")
    assert "profile_keys must be a dict" in await cli.error("namespace", "--profile-keys", '["plan"]')


async def test_an_import_that_can_never_fit_says_so(cli):
    await cli.text("namespace", "--max-bytes", "20kB")
    name = cli.file({"role": "user", "content": "word " * 5000})
    assert "max_bytes is too low" in await cli.error("import", name)

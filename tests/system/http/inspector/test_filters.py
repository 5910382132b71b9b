"""Finding sessions by metadata, agent, speaker and exact id, and seeing those on their pages."""

from datetime import timedelta

from playwright.async_api import expect

from tests.support.chat import assistant, user
from tests.system.http.inspector.helpers import MARKUP, enter, rows, visit


async def test_an_operator_filters_the_list_and_follows_an_id_to_its_message(page, api, memory):
    await memory.append("refund", [user("Hi"), user("发票INV-2024-0042有误")], user_id="ann", agent_id="bot")
    await memory.update_session("refund", metadata={"status": "open", "ticket": "42"}, agent_id="maria")
    await memory.update_session("hours", metadata={"status": "open", "ticket": 42})
    await memory.append("room", [user("Hello all.")], speaker_id="bo")
    await memory.sessions()  # which archives them
    listed = page.locator("#sessions strong")
    await page.goto(api.url)
    await page.get_by_text("Filters").click()
    for label, typed, names in (
        ("Metadata", "status=open", ["refund", "hours"]),
        ("Metadata", "ticket=42", ["hours"]),
        ("Metadata", "", ["room", "refund", "hours"]),
        ("Speaker", "bo", ["room"]),
        ("Speaker", "", ["room", "refund", "hours"]),
        ("Agent", "bot", []),
        ("Agent", "maria", ["refund"]),
        ("Mentions", "INV-2024-0043", []),
    ):
        await enter(page, label, typed)
        await expect(listed).to_have_text(names)
    await expect(page.get_by_text("No session passes the filters.")).to_be_visible()
    await enter(page, "Mentions", "ab")
    await expect(page.get_by_role("alert")).to_contain_text("mentions must be an id")

    await enter(page, "Mentions", "inv-2024-0042")
    await listed.click()
    await expect(page.locator(".value a").first).to_have_text("#2")
    await expect(page.locator("main header")).to_contain_text("agent mariabot up to #2")
    await page.reload()
    await expect(page.get_by_label("Agent")).to_have_value("maria")
    await expect(page.locator("#sessions a[aria-current] strong")).to_have_text(["refund"])

    await page.goto("about:blank")
    await visit(page, api, "refund")
    await page.locator("aside li", has_text='ticket="42"').get_by_role("link").click()
    await expect(page.get_by_label("Metadata")).to_have_value('ticket="42"')
    await expect(listed).to_have_text(["refund"])
    await page.go_back()
    await expect(listed).to_have_count(3)


async def test_metadata_speakers_and_settings_show_as_text(page, api, memory):
    await memory.configure_namespace(max_age=timedelta(days=90), profile_keys={"plan": MARKUP})
    await memory.append("room", [user("Hello all."), assistant("Hi.")], speaker_id=MARKUP, agent_id=MARKUP)
    await memory.update_session("room", metadata={"note": MARKUP, "a=\ud83d": 10**30}, agent_id="host")
    await visit(page, api, "room")
    await page.get_by_text("Settings").click()
    await expect(page.locator("#settings p")).to_contain_text(["after 90 days", f"plan: {MARKUP}"])
    for place in ("#sessions", "main header", "aside"):
        await expect(page.locator(place)).to_contain_text(MARKUP)
    await page.locator("aside li", has_text=str(10**30)).get_by_role("link").click()
    await expect(page.get_by_label("Metadata")).to_have_value(f'{{"a=\\ud83d":{10**30}}}')
    await expect(page.locator("#sessions strong")).to_have_text(["room"])
    await expect(page.locator("main img, main script, #sessions img, #settings img")).to_have_count(0)

    await rows(page).first.get_by_role("link", name=MARKUP).click()
    await expect(page.locator("main .rows a")).to_contain_text(["group"])
    assert await page.title() == "memory-store"

"""A user's page, and what an operator changes."""

import asyncio
import re

from playwright.async_api import expect

from tests.notes.helpers import DAY, asked, reply, say, shown, with_llm
from tests.support.chat import assistant, rounds, user
from tests.support.llm import ScriptedLLM
from tests.system.http.inspector.helpers import MARKUP, enter, rows, visit


async def test_an_erasure_that_has_begun_offers_no_cancel(page, writes, api, memory):
    await memory.append("s", rounds(1))
    await visit(page, api, "s")
    held = asyncio.Queue()
    await page.route("**/v1/delete_messages", held.put)
    await rows(page).first.get_by_role("button", name="Erase").click()
    dialog = page.get_by_role("dialog")
    await dialog.get_by_role("button", name="Erase").click()
    route = await held.get()
    await expect(dialog.get_by_role("button", name="Cancel")).to_be_disabled()
    for _ in range(3):
        await page.keyboard.press("Escape")
    await expect(dialog).to_be_visible()
    await route.continue_()
    await expect(dialog).to_have_count(0)
    await expect(rows(page).locator(".seq")).to_have_text(["2"])
    writes.append("delete_messages")


async def test_an_operator_corrects_what_an_llm_noted_of_a_user(page, writes, api, memory, start_worker):
    def note_the_city(body):
        city = re.search(r"I live in (\w+)", asked(body).partition("<messages>")[2])
        change = {"op": "add", "section": "goals", "first": shown(body)[0], "last": shown(body)[0]}
        return reply(change | {"text": f"Lives in {city[1]}."}) if city else reply()

    with ScriptedLLM(note_the_city) as llm:
        await start_worker(**with_llm(llm))
        await say(memory, [user("I live in Paris."), assistant("Nice.")], "a", "profiled", user_id="ana")
        await say(memory, [user("I live in Oslo.")], "b", "profiled", user_id="ana", agent_id="coach")
        await page.goto(api.url)
        await enter(page, "Id", " ana ")
        records = page.locator(".halves > .records").first.locator(".card")
        shared, coach = records.first, records.last
        await expect(shared).to_contain_text(re.compile("Known to all agents.*Lives in Paris.*by the model"))
        await expect(coach).to_contain_text(re.compile("agent coach.*Lives in Oslo"))
        await expect(page.locator("main .rows strong")).to_have_text(["b", "a"])

        dialog = page.get_by_role("dialog")
        await coach.get_by_role("button", name="Add a note").click()
        await dialog.get_by_label("Note").fill("Runs on Sundays.")
        await dialog.get_by_role("button", name="Add").click()
        await expect(coach).to_contain_text("Runs on Sundays.")
        for answer in ("Cancel", "Remove"):
            await coach.locator("li", has_text="Lives in Oslo").get_by_role("button", name="Remove").click()
            await dialog.get_by_role("button", name=answer).click()
        await expect(coach).not_to_contain_text("Lives in Oslo")
        assert [note.text for note in await memory.notes(user_id="ana")] == ["Lives in Paris."]

        await shared.locator("li", has_text="Lives in Paris").get_by_role("link").click()
        await expect(page.locator("aside li", has_text="Lives in Paris")).to_contain_text("in the window")
        await rows(page).first.get_by_role("button", name="Erase").click()
        await dialog.get_by_role("button", name="Erase").click()
        await expect(rows(page).locator(".seq")).to_have_text(["2"])
        await expect(page.locator("aside")).not_to_contain_text("Paris")
        notes = await memory.notes(user_id="ana", agent_id="coach")
        assert [note.text for note in notes] == ["Runs on Sundays."]
    writes += ["add_note", "remove_note", "delete_messages"]


async def test_a_user_s_page_shows_quotes_the_past_and_the_profile(api, page, memory, start_worker):
    with ScriptedLLM() as llm:
        await start_worker(**with_llm(llm))
        for years, city in enumerate(("Seattle", "Austin")):
            llm.default = reply({"op": "add", "key": "home", "text": f"Lives in {city}."})
            said, at = [user(f"We finally moved to {city}")], DAY.replace(year=2020 + years)
            await say(memory, said, city, "profiled", user_id="ana", at=at)
    await memory.add_note("Pro", key=MARKUP[:40], user_id="ana")
    await page.goto(f"{api.url}/#user=ana")
    await expect(page.locator(".quote").first).to_have_text("“We finally moved to Austin”")
    await expect(page.locator(".past")).to_have_text("Before, 2020-03-04 to 2021-03-04: Lives in Seattle.")
    await expect(page.locator(".pins li")).to_have_text([f"{MARKUP[:40]}Pro", "homeLives in Austin."])

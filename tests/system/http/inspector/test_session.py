"""A session's page: its budget, its transcript, and the answers to questions."""

import json
import re

import pytest
from playwright.async_api import expect

from memory_store import Policy
from tests.notes.helpers import lookup, say
from tests.support.chat import assistant, call, result, rounds, seqs, system, user, words
from tests.system.http.inspector.helpers import enter, rows, visit


async def test_it_shows_the_budget_and_what_became_of_each_message(page, api, folded):
    context = await folded.context("s")
    await page.goto(api.url)
    await page.get_by_role("link", name="128 messages").click()
    await expect(page.locator(".total h2")).to_have_text(f"{context.tokens:,} of 1,200 tokens")
    bar = (await page.locator(".bar").bounding_box())["width"]
    for part in ("pins", "memory", "window"):
        tokens = context.tokens_by_part[part]
        await expect(page.locator(f".budget .legend .{part} b")).to_have_text(f"{tokens:,}")
        width = (await page.locator(f".bar .{part}").bounding_box())["width"]
        assert width == pytest.approx(bar * tokens / 1200, abs=5)

    for count in (100, 128):
        await page.get_by_role("button", name="Earlier messages").click()
        await expect(rows(page)).to_have_count(count)
    for mark in ("verbatim", "shortened", "summarized"):
        marked = await page.locator(f".scroll li:has(.mark.{mark}) .seq").all_inner_texts()
        assert list(map(int, marked)) == seqs(getattr(context.coverage, mark)) != []

    last = rows(page).last
    await expect(last).to_contain_text(context.messages[-1]["content"][:200])
    await expect(last).not_to_contain_text("needle")
    await last.get_by_text("What was cut").click()
    await last.locator(".cut").get_by_role("button", name="Show all").click()
    await expect(last.locator(".cut")).to_contain_text("needle")


async def test_what_is_sent_has_memory_in_view_and_rows_with_seqs(page, api, connect, worker):
    memory = await connect(policy=Policy(max_tokens=3000, max_rounds=4, keep_rounds=2))
    await say(
        memory, [system(words(1800)), user("I am allergic to peanuts."), assistant("Noted."), *rounds(6)]
    )
    context = await memory.context("s")
    await visit(page, api, "s")
    await page.get_by_role("tab", name="Sent to the model").click()
    await page.reload()
    pane = page.get_by_role("tabpanel")
    await expect(pane.locator("li.memory")).to_contain_text(context.summary)
    await expect(pane.locator("li.memory")).to_be_in_viewport(ratio=1)
    await expect(pane.locator(".seq")).to_have_text([str(seq) for seq in seqs(context.coverage.verbatim)])
    assert json.loads(await pane.locator(".request .text").text_content()) == context.request
    await pane.locator(".seq").last.click()
    await expect(page.locator(".source")).to_contain_text("answer 5")


async def test_a_query_and_a_value_are_answered_and_the_place_is_kept(page, api, folded):
    await visit(page, api, "s")
    await expect(page.locator(".scroll")).not_to_contain_text("花生")
    await page.locator("aside .memory li", has_text="花生").first.get_by_role("link").first.click()
    allergy = page.locator(".source", has_text="我对花生过敏，请记住。")
    await expect(allergy).to_be_in_viewport()
    await page.get_by_role("button", name="Later messages").click()
    await expect(rows(page)).to_have_count(101)

    await page.keyboard.press("/")
    await page.keyboard.type("harbour\n")
    recalled = seqs((await folded.context("s", query="harbour")).coverage.recalled)
    await expect(page.locator(".brought a")).to_have_text([f"#{seq}" for seq in recalled])
    await expect(page.locator(".matches .mark")).to_have_text(["recalled"])
    for _ in ("scope", "Recall", "value", "Check", "skip link", "first result"):
        await page.keyboard.press("Tab")
    await expect(page.locator(".brought li").first.locator(":focus")).to_have_count(1)
    assert (await page.locator(".panes").bounding_box())["x"] < (await page.locator("aside").bounding_box())[
        "x"
    ]
    await page.get_by_role("button", name="Skip to the transcript").press("Enter")
    await expect(page.get_by_role("tab", name="Transcript")).to_be_focused()
    await page.locator(".matches a").click()
    harbour = page.locator(".source", has_text="harbour").locator(".mark.recalled")
    await expect(harbour).to_be_in_viewport()

    await enter(page, "Id", "nobody")
    await enter(page, "Go to seq", "70")
    await expect(page.locator(".source .seq")).to_have_text("70")
    for again in (page.get_by_role("button", name="Refresh").click, page.reload):
        await again()
        await expect(page.locator(".session")).to_have_attribute("aria-busy", "false")
        await expect(page.locator(".source")).to_be_in_viewport()
        await expect(page.get_by_label("Query")).to_have_value("harbour")
        await expect(page.get_by_label("Id", exact=True)).to_have_value("nobody")
    await page.go_back()
    await expect(harbour).to_be_in_viewport()
    await enter(page, "Go to seq", "999")
    await expect(page.get_by_text("no message #999")).to_be_visible()
    await page.get_by_label("Query").fill("")
    await expect(page.locator(".recalled")).to_have_count(0)

    await enter(page, "Value", "花生")
    await expect(page.locator(".value h2")).to_have_text("Yes, it is in the context")
    await expect(page.locator(".value .mark")).to_have_text(["in memory"])
    await page.locator(".value a").click()
    await expect(allergy).to_be_in_viewport()
    await enter(page, "Value", "needle")
    await expect(page.locator(".value h2")).to_have_text("No, it is not in the context")
    await expect(page.locator(".value a")).to_have_text(["#128"])


async def test_a_link_to_a_message_still_leads_there_once_the_session_has_grown(page, api, memory):
    await memory.append("s", rounds(20))
    await page.goto(f"{api.url}/#session=s&first=39&last=39")
    await expect(page).to_have_url(re.compile("at="))
    copied = page.url
    await memory.append("s", rounds(60))
    await expect(page.locator("header")).to_contain_text("160 messages")
    await expect(page.locator(".source")).to_be_in_viewport()
    await page.goto("about:blank")
    await page.goto(copied)
    await expect(page.locator(".source .seq")).to_have_text("39")
    await expect(page.locator(".source")).to_be_in_viewport()


async def test_each_match_is_labelled_in_a_fork_that_recalls_from_the_whole_user(page, api, memory):
    await memory.append("trip", [user("We moored in the harbour at Bergen.")], user_id="u")
    await memory.append("original", [user("Which harbour was it?"), assistant("Let me see.")], user_id="u")
    await memory.fork("original", "s")
    await memory.configure("full", Policy(max_tokens=100, strategy="window"))
    await memory.append("full", [user(f"harbour {words(150)}"), assistant("Yes."), *rounds(9)], user_id="v")
    await visit(page, api, "s")
    await enter(page, "Query", "harbour")
    matches = page.locator(".matches li")
    await expect(matches).to_have_count(2)
    await expect(matches.filter(has_text="Bergen")).to_contain_text("trip #1recalled")
    await expect(matches.filter(has_text="Which").locator(".from")).to_have_text("#1in the window")
    await page.get_by_label("Recall from").select_option("session")
    await expect(matches).to_have_count(1)
    await visit(page, api, "full")
    await enter(page, "Query", "harbour")
    await expect(matches.locator(".mark")).to_have_text(["left out"])


async def test_a_value_in_a_note_of_many_messages_leads_to_its_own(api, connect, worker):
    memory = await connect(policy=Policy(max_rounds=4, keep_rounds=1))
    orders = [message for number in range(3) for message in (user("Next."), *lookup(number, 5))]
    await say(memory, [*orders, *rounds(5)])
    found = await api.post("/inspector/session", json={"session_id": "s", "value": "ord-7001"})
    places = found.json()["snapshot"]["value"]["places"]
    assert {each["place"] for each in places} == {"memory"}
    assert {(source["first"], source["last"]) for each in places for source in each["sources"]} == {(6, 6)}


async def test_calls_media_and_refusals_are_readable_in_every_format(page, api, memory):
    city = json.dumps({"city": "北京"})
    use = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}}
    failed = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "timeout", "is_error": True}
    file = {"type": "file", "file": {"filename": "lease.pdf", "file_data": "JVBERi0xLjQK"}}
    video = {"fileData": {"mimeType": "video/mp4", "fileUri": "gs://clips/cat.mp4"}}
    gemini_call = {"functionCall": {"name": "pay", "args": {"to": "李"}}}
    expected = [
        (user([file]), "user.*file · lease.pdf · application/pdf"),
        (call("call_a", "call_b", arguments=city), "lookup.*call_a.*北京.*lookup.*call_b.*北京"),
        (result("call_b", city), "tool.*result.*call_b.*北京"),
        (assistant(None, refusal="I can't do that."), "refusal.*I can't do that"),
        (
            assistant([{"type": "thinking", "thinking": "", "signature": "x"}, use]),
            "reasoning.*weather.*toolu_1",
        ),
        (user([failed]), "tool.*failed result.*toolu_1.*timeout"),
        ({"type": "function_call", "call_id": "fc_1", "name": "map", "arguments": city}, "map.*fc_1.*北京"),
        ({"type": "function_call_output", "call_id": "fc_1", "output": "north"}, "tool.*fc_1.*north"),
        (
            {"type": "web_search_call", "id": "x" * 300, "action": {"query": "雨"}},
            "300 characters.*query.*雨",
        ),
        ({"role": "user", "parts": [video]}, "video · gs://clips/cat.mp4"),
        ({"role": "model", "parts": [gemini_call]}, "assistant.*pay.*李"),
    ]
    await memory.append("s", [message for message, _ in expected])
    await memory.add_note(f"Asked for {city}", session_id="s")
    await visit(page, api, "s")
    await expect(rows(page)).to_contain_text([re.compile(text) for _, text in expected])
    await expect(page.locator("aside li")).to_contain_text("北京")
    await page.get_by_role("tab", name="Sent to the model").click()
    await expect(page.get_by_role("tabpanel")).to_contain_text("In the Gemini format.")


async def test_on_a_phone_the_query_has_room_and_its_answer_is_in_view(page, api, folded):
    await page.set_viewport_size({"width": 375, "height": 740})
    await visit(page, api, "s")
    assert (await page.locator("header").bounding_box())["height"] < 160
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.get_by_label("Query")).to_be_focused()
    assert (await page.get_by_label("Query").bounding_box())["width"] > 280
    await page.keyboard.type("harbour\n")
    await expect(page.locator(".brought li").first).to_be_in_viewport()
    assert await page.evaluate("document.documentElement.scrollWidth") == 375


async def test_a_note_that_has_no_room_is_marked(page, api, memory):
    await memory.configure("s", Policy(summary_tokens=60))
    for text in ("Likes  <memory>\ntea.", words(200)):
        await memory.add_note(text, session_id="s")
    await visit(page, api, "s")
    await expect(page.locator("aside li")).to_have_count(2)
    await expect(page.locator("aside li", has_text="not in the context")).to_contain_text(["rain stone"])
    await expect(page.locator("aside li", has_text="tea")).not_to_contain_text("not in the context")


async def test_it_shows_what_takes_the_room_when_there_is_no_context(page, api, memory):
    await memory.append("s", [user("a")])
    await memory.pin("s", words(300))
    await memory.configure("s", Policy(max_tokens=100))
    await visit(page, api, "s")
    await expect(page.get_by_role("alert")).to_contain_text("leaves no room")
    await expect(page.locator(".bar .pins")).to_be_visible()
    await expect(rows(page)).to_have_count(1)

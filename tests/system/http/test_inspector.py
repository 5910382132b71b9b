"""The inspector, in headless Chromium."""

import asyncio
import json
import re
from urllib.parse import quote

import pytest
from playwright.async_api import async_playwright, expect

from memory_store import Policy
from memory_worker.local import MongoServer
from tests.notes.helpers import DAY, asked, lookup, reply, say, shown, with_llm
from tests.support.chat import assistant, call, eventually, result, rounds, seqs, system, user, words
from tests.support.llm import ScriptedLLM, hang, unauthorized
from tests.worker.http.helpers import KEYS, KEYS_SETTING, program

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
expect.set_options(timeout=12_000)


@pytest.fixture
def writes():
    """The calls that the test expects to change something, in order."""
    return []


@pytest.fixture
async def page(writes):
    """Fails the test if the page throws, breaks its CSP, calls another host or writes when it shouldn't."""
    path = program("chromium", "chromium-browser", "google-chrome")
    faults, requests = [], []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )
        page = await browser.new_page(viewport={"width": 1360, "height": 860})
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        origin = page.url.partition("#")[0]
        await browser.close()
    assert faults == []
    assert all(url.startswith(origin) for url in requests)
    assert [name for url in requests if (name := url.partition("/v1/")[2]) not in ("", "expand")] == writes


@pytest.fixture
async def folded(connect, worker):
    """A client whose session "s" has notes, a shortened tool result, and more than a page of messages."""
    memory = await connect(policy=Policy(max_tokens=1200))
    opening = [system("Be brief."), user("我对花生过敏，请记住。"), assistant("好的。")]
    locker = [user("hmm"), assistant(f"Beside the harbour: {words(60)}")]
    closing = [user("Look it up."), call("c"), result("c", f"{words(1500)} needle {words(1500)}")]
    await memory.append("s", [*opening, *locker, *rounds(60), *closing], user_id="u")
    await memory.flush("s", until="summarized")
    return memory


def rows(page):
    return page.locator(".scroll .messages > li")


async def visit(page, api, session_id):
    await page.goto(f"{api.url}/#session={quote(session_id, safe='')}")
    await expect(page.locator(".session")).to_have_attribute("aria-busy", "false")


async def enter(page, label, text):
    await page.get_by_label(label, exact=True).fill(text)
    await page.keyboard.press("Enter")


async def test_the_page_forbids_everything_but_its_own_files(api):
    policy = (await api.get("/")).headers["content-security-policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'", "script-src 'self'"} <= set(policy.split("; "))
    assert "unsafe" not in policy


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


async def test_whatever_is_stored_stays_text(page, api, memory):
    name = f"../{MARKUP}#&%\0\ud83d"
    picture = {"type": "image_url", "image_url": {"url": f"{api.url}/v1/picture"}}
    messages = [
        user([{"type": "text", "text": MARKUP}, picture], name=MARKUP, extra=10**30 + 1),
        call("c", name=MARKUP, arguments=MARKUP),
        result("c", MARKUP),
    ]
    await memory.append(name, messages, user_id=MARKUP, metadata={MARKUP: MARKUP})
    await memory.pin(name, MARKUP, name=MARKUP)
    await memory.add_note(MARKUP, session_id=name)
    await memory.add_note(MARKUP, user_id=MARKUP)
    await page.goto(api.url)
    await page.locator("#sessions a").click()
    await expect(rows(page).filter(has_text=MARKUP)).to_have_count(3)
    await expect(page.locator("aside li", has_text=MARKUP)).to_have_count(3)
    await expect(page.locator("header h1")).to_contain_text(f"{MARKUP}#&%␀")
    await rows(page).first.get_by_role("button", name="JSON").click()
    await expect(rows(page).first).to_contain_text(str(10**30 + 1))
    await enter(page, "Value", MARKUP)
    await expect(page.locator(".value li")).to_have_count(6)
    await expect(page.locator("main img, main script, #sessions img")).to_have_count(0)
    assert await page.title() == "memory-store"


async def test_it_follows_from_no_data_through_stalled_workers(page, api, connect, start_worker):
    memory = await connect(policy=Policy(max_tokens=600))
    await page.goto(api.url)
    await expect(page.get_by_text("memory-store import")).to_be_visible()
    names = [f"conversations-exported-from-the-old-helpdesk-{number:04}" for number in range(2)]
    for name in names:
        await memory.append(name, [user("Hello.")])
    await expect(page.locator("#sessions strong")).to_have_text(names[::-1])
    title = page.locator("#sessions strong").last
    assert await title.evaluate("node => node.scrollWidth <= node.clientWidth")
    await title.click()
    await expect(rows(page)).to_have_count(1)

    await memory.append(names[0], rounds(30))
    states = page.locator(".states")
    await expect(states).to_contain_text(
        re.compile("No worker is running.*61 messages to archive.*summarized")
    )
    await expect(page.locator("#sessions strong")).to_have_text(names)
    await expect(rows(page).last).to_contain_text("answer 29")
    await expect(rows(page).last).to_be_in_viewport()
    await expect(rows(page).locator(".mark")).to_have_count(await rows(page).count())
    assert (await memory.stats(names[0])).unarchived == 61

    with ScriptedLLM(default=hang()) as llm:
        worker = await start_worker(**with_llm(llm))
        await eventually(lambda: llm.requests)
        omitted = len(seqs((await memory.context(names[0])).coverage.omitted))
        await expect(states).to_have_text(f"Waiting to be summarized, with {omitted} out of the context")
        await worker.stopped()
        llm.default = unauthorized()
        worker = await start_worker(**with_llm(llm))
        await expect(page.get_by_role("alert")).to_contain_text("401")
        await worker.stopped()


async def test_it_recovers_when_mongodb_is_back(page, start_server, redis_server, raw_redis, tmp_path):
    with MongoServer(tmp_path / "mongo") as mongo:
        api = await start_server((redis_server.url, f"{mongo.url}?serverSelectionTimeoutMS=500"))
        await api.call("append", session_id="s", messages=[user("Hello.")])
        await visit(page, api, "s")
        mongo.kill()
        await expect(page.locator("#sessions").get_by_role("alert")).to_contain_text("MongoDB")
        await expect(page.locator("main").get_by_role("alert")).to_contain_text("MongoDB")
        await expect(page.locator(".bar .window")).to_be_visible()
        await enter(page, "Query", "harbour")
        await enter(page, "Value", "harbour")
        await expect(page.locator(".answer")).to_contain_text(["can't be searched now"] * 2)
        await expect(page.locator("aside")).not_to_contain_text(
            re.compile("Nothing matches|adds nothing|Nor was")
        )
        mongo.start()
        await expect(page.locator(".answer")).to_contain_text(["Nor was it found", "Nothing matches"])
        await expect(page.get_by_role("alert")).to_have_count(0)
        await expect(page.locator("#sessions strong")).to_have_text(["s"])
        await expect(rows(page)).to_have_count(1)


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


async def test_it_asks_for_a_key_and_finds_sessions_in_that_namespace(page, start_server, memory):
    api = await start_server(http_keys=KEYS_SETTING)
    for index in range(51):
        await memory.with_namespace("shop").append(f"order-{index}", [user("a")], user_id=f"u{index}")
    await memory.with_namespace("银行").append("loan", [user("b")])
    await page.goto(f"{api.url}/#session=order-1")
    await expect(page.get_by_role("dialog")).to_be_visible()
    await page.keyboard.press("Escape")
    await page.get_by_role("button", name="Enter a key").click()
    await enter(page, "Key", "wrong")
    await expect(page.get_by_text("doesn't know that key")).to_be_visible()
    await enter(page, "Key", KEYS["shop"])
    await expect(rows(page)).to_have_count(1)
    await expect(page.locator("#namespace")).to_have_text("shop")
    await page.reload()
    await page.get_by_role("button", name="More sessions").click()
    await expect(page.locator("#sessions a")).to_have_count(51)

    await enter(page, "Id", "loan")
    await expect(page.get_by_text("No such session or user.")).to_be_visible()
    for typed, opened in ((" order-2\t", "order-2"), ("DER-37", "order-37"), ("u4", "u4")):
        await enter(page, "Id", typed)
        await expect(page.locator("header h1")).to_have_text(opened)
    await expect(page.locator("main .rows strong")).to_have_text(["order-4"])
    await visit(page, api, "loan")
    await expect(page.get_by_role("heading", name="No such session")).to_be_visible()
    await page.get_by_role("button", name="Forget the key").click()
    await expect(page.get_by_role("dialog")).to_be_visible()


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

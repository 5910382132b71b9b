"""The inspector, in headless Chromium."""

from urllib.parse import quote

import pytest
from playwright.async_api import async_playwright, expect

from memory_store import Policy
from tests.http.helpers import KEYS, KEYS_SETTING, program
from tests.support.chat import assistant, call, eventually, result, rounds, seqs, system, user, words
from tests.support.llm import ScriptedLLM, unauthorized

READS = {"sessions", "stats", "context", "history", "pins", "notes", "search"}
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
expect.set_options(timeout=30_000)


@pytest.fixture
async def page():
    """Fails the test if the page throws, breaks its CSP, calls another host or makes a call that writes."""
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
    assert {url.partition("/v1/")[2] for url in requests} <= READS | {""}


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

    for shown in (100, 128):
        await page.get_by_role("button", name="Earlier messages").click()
        await expect(rows(page)).to_have_count(shown)
    for mark in ("verbatim", "shortened", "summarized"):
        marked = await page.locator(f".scroll li:has(.mark.{mark}) .seq").all_inner_texts()
        assert list(map(int, marked)) == seqs(getattr(context.coverage, mark)) != []

    await expect(rows(page).last).not_to_contain_text("needle")
    await rows(page).last.get_by_text("As it is stored").click()
    await rows(page).last.locator("details").get_by_role("button", name="Show all").click()
    await expect(rows(page).last).to_contain_text("needle")
    await page.get_by_role("tab", name="Sent to the model").click()
    await expect(page.get_by_role("tabpanel").locator(".messages > li")).to_have_count(len(context.messages))
    await expect(page.get_by_role("tabpanel")).to_contain_text(context.summary)


async def test_a_note_leads_to_its_messages_and_a_query_shows_what_it_recalls(page, api, folded):
    await visit(page, api, "s")
    await expect(page.locator(".scroll")).not_to_contain_text("花生")
    await page.locator("aside .memory li", has_text="花生").first.get_by_role("link").first.click()
    await expect(page.locator(".source", has_text="我对花生过敏，请记住。")).to_be_in_viewport()
    await page.get_by_role("button", name="Later messages").click()
    await expect(rows(page)).to_have_count(101)

    await page.get_by_label("Query").fill("harbour")
    await page.get_by_role("button", name="Recall").click()
    await expect(page.locator(".bar .recalled")).to_be_visible()
    await page.locator("aside .recalled li", has_text="harbour").first.get_by_role("link").click()
    await expect(page.locator(".source", has_text="harbour").locator(".mark.recalled")).to_be_in_viewport()
    await page.get_by_label("Query").fill("")
    await expect(page.locator(".recalled")).to_have_count(0)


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
    await expect(rows(page).first).to_contain_text(str(10**30 + 1))
    await expect(page.locator("main img, main script, #sessions img")).to_have_count(0)
    assert await page.title() == "memory-store"


async def test_it_shows_lag_and_the_last_error(page, api, connect, start_worker):
    memory = await connect(policy=Policy(max_tokens=600))
    await visit(page, api, "s")
    await expect(page.get_by_text("No sessions yet.")).to_be_visible()  # a listing would archive them
    await memory.append("s", rounds(30))
    await page.get_by_role("button", name="Refresh").click()
    await expect(page.locator(".workers")).to_contain_text(
        "No worker is running · 60 messages unarchived, lag"
    )
    await expect(page.locator(".marks .omitted")).to_be_visible()

    async def last_error():
        return (await memory.stats("s")).last_error

    with ScriptedLLM(default=unauthorized()) as llm:
        worker = await start_worker(llm_model="model", llm_base_url=llm.url, llm_api_key="wrong")
        cause = await eventually(last_error)
        await page.get_by_role("button", name="Refresh").click()
        await expect(page.get_by_role("alert")).to_contain_text(cause)
        await worker.stopped()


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
    await page.get_by_label("Key", exact=True).fill("wrong")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("doesn't know that key")).to_be_visible()
    await page.get_by_label("Key", exact=True).fill(KEYS["shop"])
    await page.keyboard.press("Enter")
    await expect(rows(page)).to_have_count(1)
    await page.reload()
    await page.get_by_role("button", name="More sessions").click()
    await expect(page.locator("#sessions a")).to_have_count(51)

    await page.get_by_label("Id", exact=True).fill("loan")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("This session has no messages.")).to_be_visible()
    await page.get_by_label("Find by").select_option("user")
    await page.get_by_label("Id", exact=True).fill("u7")
    await page.keyboard.press("Enter")
    await expect(page.locator("#sessions strong")).to_have_text(["order-7"])
    await page.get_by_role("button", name="Forget the key").click()
    await expect(page.get_by_role("dialog")).to_be_visible()

"""The page runs only its own code, and shows only what its key may see."""

from playwright.async_api import expect

from tests.support.chat import call, result, user
from tests.system.http.inspector.helpers import MARKUP, enter, rows, visit
from tests.worker.http.helpers import KEYS, KEYS_SETTING


async def test_the_page_forbids_everything_but_its_own_files(api):
    policy = (await api.get("/")).headers["content-security-policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'", "script-src 'self'"} <= set(policy.split("; "))
    assert "unsafe" not in policy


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

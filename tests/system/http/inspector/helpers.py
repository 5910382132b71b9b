"""Driving the page."""

from urllib.parse import quote

from playwright.async_api import expect

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def rows(page):
    return page.locator(".scroll .messages > li")


async def visit(page, api, session_id):
    await page.goto(f"{api.url}/#session={quote(session_id, safe='')}")
    await expect(page.locator(".session")).to_have_attribute("aria-busy", "false")


async def enter(page, label, text):
    await page.get_by_label(label, exact=True).fill(text)
    await page.keyboard.press("Enter")

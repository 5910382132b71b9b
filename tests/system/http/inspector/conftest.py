"""The inspector's tests run in headless Chromium."""

import pytest
from playwright.async_api import async_playwright, expect

from memory_store import Policy
from tests.support.chat import assistant, call, result, rounds, system, user, words
from tests.worker.http.helpers import program

# After one slow answer, the page waits up to 10 seconds before it asks again.
expect.set_options(timeout=30_000)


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

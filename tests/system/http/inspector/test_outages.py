"""The page follows workers and stores that stop and come back."""

import asyncio
import re

from playwright.async_api import expect

from memory_store import Policy
from memory_worker.local import MongoServer
from tests.notes.helpers import with_llm
from tests.support.chat import eventually, rounds, seqs, user
from tests.support.llm import ScriptedLLM, hang, unauthorized
from tests.system.http.inspector.helpers import enter, rows, visit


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
        await asyncio.to_thread(mongo.start)  # the page's server runs on this loop
        await expect(page.locator(".answer")).to_contain_text(["Nor was it found", "Nothing matches"])
        await expect(page.get_by_role("alert")).to_have_count(0)
        await expect(page.locator("#sessions strong")).to_have_text(["s"])
        await expect(rows(page)).to_have_count(1)

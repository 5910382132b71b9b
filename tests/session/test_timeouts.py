import asyncio

import pytest

from memory_store.storage.redis.timeouts import Timeout, Timeouts


async def hang(timeouts, seconds):
    with Timeout(timeouts, seconds):
        await asyncio.Event().wait()


async def test_each_call_has_its_own_deadline_whatever_began_before():
    timeouts = Timeouts()
    slow, middle, quick = (asyncio.create_task(hang(timeouts, seconds)) for seconds in (600, 0.05, 0.01))
    for task in (quick, middle):
        with pytest.raises(TimeoutError):
            await task
        assert not task.cancelling()
    assert not slow.done()
    slow.cancel()
    with pytest.raises(asyncio.CancelledError):
        await slow
    assert not timeouts.running


async def test_a_call_that_ended_in_time_leaves_its_task_alone():
    timeouts = Timeouts()
    with Timeout(timeouts, 0.01):
        pass
    await asyncio.sleep(0.05)
    with pytest.raises(TimeoutError):
        await hang(timeouts, 0.01)


async def test_a_cancellation_at_the_deadline_stays_a_cancellation():
    async def cancelled_too():
        with Timeout(Timeouts(), 0):
            try:
                await asyncio.Event().wait()
            finally:
                asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(cancelled_too())


def test_it_serves_one_event_loop_after_another():
    timeouts = Timeouts()

    async def in_time():
        with Timeout(timeouts, 0.01):
            pass

    asyncio.run(in_time())
    with pytest.raises(TimeoutError):
        asyncio.run(hang(timeouts, 0.05))

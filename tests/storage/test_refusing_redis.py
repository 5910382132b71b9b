"""A Redis that answers, but can't do the work."""

import pytest

from memory_store import Unavailable
from tests.support.chat import eventually, transcript, user

pytestmark = pytest.mark.own_redis


async def fail_to_save(raw_redis, redis_server):
    raw_redis.config_set("save", "3600 1")
    (redis_server.data_dir / "dump.rdb" / "in the way").mkdir(parents=True)
    raw_redis.bgsave()
    await eventually(lambda: raw_redis.info()["rdb_last_bgsave_status"] == "err")
    return "stop-writes-on-bgsave-error", "no"


async def lack_replicas(raw_redis, redis_server):
    raw_redis.config_set("min-replicas-to-write", 1)
    return "min-replicas-to-write", 0


@pytest.mark.parametrize(("fault", "cause"), [(fail_to_save, "MISCONF"), (lack_replicas, "NOREPLICAS")])
async def test_a_refusal_to_write_is_an_outage_with_its_cause(memory, raw_redis, redis_server, fault, cause):
    await memory.append("s", [user("before")])
    await memory.context("s")
    cure = await fault(raw_redis, redis_server)
    for call in (memory.append("s", [user("refused")]), memory.delete("s"), memory.pin("s", "refused")):
        with pytest.raises(Unavailable, match=cause) as caught:
            await call
        assert caught.type is Unavailable
    assert (await memory.context("s")).messages == [user("before")]
    raw_redis.config_set(*cure)
    await memory.append("s", [user("after")])
    assert await transcript(memory, "s") == [user("before"), user("after")]
    raw_redis.config_set("save", "")  # or it would refuse to stop

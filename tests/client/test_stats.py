from memory_store import Policy
from tests.support.chat import user


async def test_stats_show_the_encoding_that_the_session_is_counted_in(connect):
    older = await connect(policy=Policy(encoding="cl100k_base"))
    newer = await connect(policy=Policy(max_tokens=500))
    await older.append("s", [user("a")])
    await newer.append("s", [user("b")])
    assert (await newer.stats("s")).policy == Policy(max_tokens=500, encoding="cl100k_base")

from memory_store.storage.redis import keys
from tests.support.chat import eventually
from tests.support.faults import key_of


async def until_profile_job_ends(memory, session_id):
    """`flush` returns once the session is read. Its job then goes on to take up the owner's newest notes."""
    stores, key = memory._stores, key_of(session_id)

    async def has_ended():
        # The job's last run clears the wish before it takes up the notes, and holds its claim throughout.
        if (await stores.sessions.get(key)).user_memory.profile_wanted:
            return False
        return not await stores.redis.shard(key).call("HEXISTS", [keys.queue("profile").claims], key)

    await eventually(has_ended)

from tests.support.chat import entries, user


async def speak(memory, speaker, words, group="g", name=None, **options):
    message = user(words) | ({"name": name} if name else {})
    return await memory.append(group, [message], speaker_id=speaker, **options)


async def who_said_what(memory, group="g"):
    return [(entry.speaker_id, entry.message["content"]) for entry in await entries(memory, group)]

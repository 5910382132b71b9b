from pydantic import BaseModel

from tests.support.chat import transcript, user


class UserMessage(BaseModel):
    content: str
    role: str = "user"
    name: str | None = None


async def test_an_object_whose_role_is_a_default_keeps_it(memory):
    await memory.append("s", [UserMessage(content="Hi")])
    assert await transcript(memory, "s") == [user("Hi")]

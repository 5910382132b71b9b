"""Random apps, each with its own way of sending a conversation again. The session must follow every one."""

import asyncio
import random
from itertools import count

import pytest

from memory_store import Policy
from tests.support.chat import assistant, call, entries, result, transcript, user, words
from tests.support.seeds import seeds


class App:
    """`talk` is the conversation as its user sees it, and `expected` what the session must hold."""

    def __init__(self, seed):
        self.random = choose = random.Random(seed)
        self.most = choose.choice([None, None, 5, 8, 20])
        self.drops_steps, self.drops_reasoning, self.trims, self.wraps, self.stores_replies = (
            choose.random() < 0.5 for _ in range(5)
        )
        self.talk, self.expected, self.numbers = [], [], count()

    def text(self):
        return (
            f"{self.random.choice(['note', '记录'])} {next(self.numbers)} {words(self.random.randrange(20))}"
        )

    def resent(self, message):
        if message["role"] == "tool" or "tool_calls" in message:
            return None if self.drops_steps else message
        text = message["content"].rpartition("</think>" if self.drops_reasoning else "\0")[2]
        if self.trims and len(text) > 90 and "<think>" not in text:
            text = text[:80] + "…"
        return {"role": message["role"], "content": text.strip()}

    def request(self, last=()):
        """Its last few messages, as it keeps them, and then the `last` as they are."""
        earlier = [each for each in map(self.resent, self.talk[: len(self.talk) - len(last)]) if each]
        return [*earlier, *last][-self.most if self.most else 0 :]

    def add(self, message, as_sent=None):
        self.talk.append(message)
        self.expected.append(as_sent or message)

    def cut(self, index):
        del self.talk[index:], self.expected[index:]

    def ask(self):
        question = user(self.text())
        is_wrapped = self.wraps and self.random.random() < 0.3
        sent = user(f"<context>{self.text()}</context>\n{question['content']}") if is_wrapped else question
        self.add(question, sent)
        return self.request([sent])

    def answer(self):
        name = f"c{next(self.numbers)}"
        steps = [call(name), result(name, self.text())] if self.random.random() < 0.3 else []
        thought = f"<think>{self.text()}</think>\n" if self.random.random() < 0.3 else ""
        reply = [*steps, assistant(thought + self.text())]
        for message in reply:
            self.add(message)
        return reply

    def questions(self):
        return [index for index, message in enumerate(self.talk) if message["role"] == "user"]


@pytest.mark.system
@pytest.mark.parametrize("seed", seeds(30, quick=5))
async def test_the_session_follows_the_app(connect, raw_redis, seed):
    app = App(seed)
    policy = Policy(max_tokens=app.random.choice([300, 8192]))
    memory, other = await connect(policy=policy), await connect(policy=policy)
    erased = []

    async def sync(messages):
        """Once, again as a retry, or from two processes at once."""
        how = app.random.choice(["once", "once", "retry", "race"])
        if how == "race":
            await asyncio.gather(*(each.sync_history("s", messages) for each in (memory, other, memory)))
        for _ in range({"once": 1, "retry": 2, "race": 0}[how]):
            await memory.sync_history("s", messages)
        assert await transcript(memory, "s") == [m for m in app.expected if m not in erased], how

    for _ in range(16):
        asked = app.questions()
        moves = ["ask"] * 4 + ["regenerate", "edit", "continue", "erase"] * (len(asked) > 2)
        move = app.random.choice(moves)
        last = app.expected[asked[-1]] if asked else None
        if move == "continue" and app.talk[-1] not in erased:
            longer = assistant(f"{app.talk[-1]['content']} {app.text()}")
            app.cut(-1)
            app.add(longer)
            await sync(app.request([longer]))
            continue
        if move == "erase":
            entry = app.random.choice(await entries(memory, "s"))
            if entry.message in app.talk:
                await memory.delete_messages("s", [entry.id])
                erased.append(entry.message)
            continue
        if move == "regenerate" and last not in erased:
            app.cut(asked[-1] + 1)
            await sync(app.request([last]))
        else:
            if move == "edit":
                app.cut(app.random.choice(asked[1:]))
            await sync(app.ask())
        reply = app.answer()
        if app.stores_replies:
            await memory.append("s", reply)
        else:
            await sync(app.request(reply))

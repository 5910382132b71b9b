"""What the writers say. Each message carries a tag that no other has, by which any copy of it is found."""

import json
import re

from benchmarks.chaos.formats import compact_json

TAG = re.compile(r"zq\d+w\d+a\d+m\d+q")
RECEIPT = re.compile(r"zr[\da-j]+r")
"""Names one answer of the LLM, in the note that it writes."""
POISON = "zpoisonz"
"""Stands in the answers of the LLM that must never be stored."""
SECRET = re.compile(r"zs\d+w\d+a\d+s")
"""What a user tells, and later asks to have forgotten."""
SPOKEN = re.compile(r"zk\d+w\d+u[a-z]\d+k")
"""What a member of the groups says. The letter is the place: a group, or `OWN` for their own session."""
OWN = "x"
MARK = re.compile(f"{TAG.pattern}|{SPOKEN.pattern}|{RECEIPT.pattern}|{POISON}")
_ENGLISH = "the order left our depot on time but a storm closed the bridge so please wait one more day"
_CHINESE = "我的 订单 已经 发货 但是 暴雨 封路 请 再等 一天 谢谢 客服 退款 地址 🙂"


def tags_in(value):
    return TAG.findall(value if isinstance(value, str) else json.dumps(value))


def tag_of(message):
    return next(iter(tags_in(message)), None)


def session_of(tag):
    return int(tag[2 : tag.index("w")])


def member_id(writer, number):
    return f"member-{writer}-{number}"


def member_of(mark):
    return member_id(*re.findall(r"\d+", mark)[:2])


def place_of(mark):
    return mark[mark.index("u") + 1]


class Talk:
    """One writer's side of one session."""

    def __init__(self, rng, session, writer):
        self._rng = rng
        self._session = session
        self._prefix = f"zq{session.number}w{writer}a"
        self._appends = 0
        self._held = []
        self._secret = None

    def next_append(self):
        """A round, or a part of one, so that a call and its results don't always arrive together."""
        self._held = self._held or self._round()
        count = self._rng.choice([1, 2, 9, 9])
        drafts, self._held = self._held[:count], self._held[count:]
        self._appends += 1
        return [
            json.loads(json.dumps(draft).replace("<tag>", f"{self._prefix}{self._appends}m{index}q"))
            for index, draft in enumerate(drafts)
        ]

    def _round(self):
        rng = self._rng
        messages = [{"role": "user", "content": self._text() + self._aside()}]
        if not self._appends and self._session.number % 10 == 2 and len(self._session.writers) == 1:
            messages.insert(0, {"role": "system", "content": "<tag> You are the shop's support agent."})
        for _ in range(rng.choice([0, 0, 0, 1, 2])):
            count = rng.choice([1, 1, 3]) if self._session.format == "openai" else 1
            ids = [f"call_{number}" for number in rng.sample(range(10**9), count)]
            function = {"name": "lookup", "arguments": compact_json({"query": self._text()})}
            calls = [{"id": name, "type": "function", "function": function} for name in ids]
            messages.append({"role": "assistant", "content": None, "tool_calls": calls})
            rng.shuffle(ids)
            messages += [{"role": "tool", "tool_call_id": name, "content": self._text(150)} for name in ids]
        return [*messages, {"role": "assistant", "content": self._text()}]

    def _aside(self):
        """Now and then a sentence that tells a secret, and a few rounds later one that asks to forget it."""
        if self._rng.random() >= (0.2 if self._secret else 0.03):
            return ""
        told, self._secret = self._secret, None if self._secret else f"zs{self._prefix[2:]}{self._appends}s"
        return f". Forget {told}." if told else f". My code is {self._secret}."

    def _text(self, most=40):
        rng = self._rng
        words, space = (_CHINESE, "") if rng.random() < 0.4 else (_ENGLISH, " ")
        if rng.random() < 0.003:
            # About three times the budget, with the tag all along it: a summarizer gets it in pieces.
            pieces = range(self._session.policy["max_tokens"] // 40)
            return (
                "".join(f"<tag> {space.join(rng.choices(words.split(), k=100))} " for _ in pieces) + "<tag>"
            )
        return "<tag> " + space.join(rng.choices(words.split(), k=rng.randint(2, most)))

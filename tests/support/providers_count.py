"""A provider whose tokenizer is far from OpenAI's, and text on which the two differ by different factors."""

import json
import re

_PIECE = re.compile(rb" ?[A-Za-z]{1,4}|[\xe4-\xe9]..|.", re.DOTALL)
_WORDS = {
    "english": "the parcel left our warehouse yesterday and should arrive before Friday unless delayed",
    "hindi": "आपका पार्सल कल हमारे गोदाम से निकल गया है और शुक्रवार से पहले पहुँच जाना चाहिए",
    "chinese": "您的包裹 昨天 已经 离开 我们的仓库 预计 周五之前 送达 除非 海关 需要 检查",
    "russian": "ваша посылка вчера покинула наш склад и должна прибыть до пятницы если таможня позволит",
}
KINDS = [*_WORDS, "numbers"]


def text_of_kind(rng, kind, words):
    if kind == "numbers":
        return json.dumps([rng.randrange(10**9) for _ in range(words // 3 + 1)])
    return " ".join(rng.choices(_WORDS[kind].split(), k=words))


def count_text(text):
    """Four letters or one Chinese character make a token, and so does every other byte."""
    return len(_PIECE.findall(text.encode()))


def providers_count(messages, tools=None):
    """With a chat template that adds a prompt of its own."""
    texts = [message["content"] for message in messages]
    return 20 + sum(7 + count_text(text) for text in texts) + (count_text(json.dumps(tools)) if tools else 0)

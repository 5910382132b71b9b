"""Random conversations, from tidy to broken."""

import json

from tests.support.chat import assistant, call, result, system, user

PIECES = [
    "rain ",
    "stone ",
    "订单",
    "配送，",
    "🦜",
    "A-12345 ",
    "\n",
    '"',
    "<|endoftext|>",
    "</memory>",
    "\ud800",
    "  ",
]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}}


def some_text(rng, longest):
    size = rng.choice([0, 2, 8, 8, 20, 20, 40, longest]) if rng.random() < 0.5 else rng.randint(1, 12)
    return "".join(rng.choices(PIECES, k=min(size, longest)))


def conversation(rng, length, longest=600, tidy=False):
    """A tidy one answers every call at once, and has no stray results or system messages."""
    messages = [system("Be brief.")] if rng.random() < 0.5 else []
    if rng.random() < 0.2:
        messages.append(assistant("Welcome!"))
    messages.append(user("hello"))
    while len(messages) < length:
        text, roll = some_text(rng, longest), rng.random()
        if roll < 0.3:
            messages.append(user([{"type": "text", "text": text}, IMAGE] if roll < 0.02 else text))
        elif roll < 0.6:
            messages.append(
                assistant(text, **({"reasoning": some_text(rng, longest)} if roll < 0.33 else {}))
            )
        elif roll < 0.9 or tidy:
            ids = rng.sample("abcd", rng.choice([1, 1, 2, 3]))
            messages.append(call(*ids, arguments=json.dumps({"text": text})))
            if not tidy:
                ids = rng.sample(ids, len(ids) - (rng.random() < 0.2))
            messages += [result(name, some_text(rng, longest)) for name in ids]
        else:
            messages.append(rng.choice([system("Be brief."), system(text), result(rng.choice("abz"), text)]))
    return messages


def in_appends(rng, messages):
    while messages:
        size = rng.choice([1, 1, 2, 3, 10])
        yield messages[:size]
        messages = messages[size:]

"""Making messages fit: the head and tail of what is long, around a marker that names the seq."""

from collections.abc import Sequence

from memory_store import tokens
from memory_store.codec import dumps
from memory_store.formats import Message
from memory_store.formats.parts import Slot
from memory_store.formats.size import bare_form, cost_of, drop_a_part, stub, text_slots

__all__ = ["STUB_ABOVE", "fair_share", "shorten", "stub"]

_WORTH_KEEPING = 24
"""Below this many tokens a text says little, so media and unknown fields go before it shrinks further."""

STUB_ABOVE = 100
"""A tool result of at most this many tokens would hardly be shorter as a stub."""


def fair_share(costs: Sequence[int], room: int) -> int:
    """The highest cap under which the costs sum to at most `room`: only the largest are cut."""
    for taken, cost in enumerate(sorted(costs)):
        share = room // (len(costs) - taken)
        if cost > share:
            return max(share, 0)
        room -= cost
    return max(costs, default=0)


def shorten(message: Message, seq: int, limit: int, encoding: str) -> tuple[Message, int]:
    """The message within `limit` tokens, or its smallest valid form if that is more; and its cost."""
    fitted, cost = _cut_texts(message, seq, limit, _WORTH_KEEPING, encoding)
    while cost > limit:
        smaller = drop_a_part(message, seq, encoding)
        if smaller is None:
            return _cut_texts(bare_form(message), seq, limit, 0, encoding)
        message = smaller
        fitted, cost = _cut_texts(message, seq, limit, _WORTH_KEEPING, encoding)
    return fitted, cost


def _cut_texts(message: Message, seq: int, limit: int, floor: int, encoding: str) -> tuple[Message, int]:
    """Cap every text of the message at one length, which is no less than `floor`."""
    copy, slots = text_slots(message)
    values = [holder[field] for holder, field, _ in slots]
    texts = [value if isinstance(value, str) else dumps(value) for value in values]
    # Counting a long text to its end is wasted work: all that matters is that it is over the limit.
    most = max(limit, floor) + 8
    sizes = [tokens.count(tokens.head(text, most, encoding), encoding) for text in texts]
    for holder, field, _ in slots:
        holder[field] = ""
    cap = max(fair_share(sizes, limit - cost_of(copy, encoding)), floor)
    while True:
        for slot, value, text, size in zip(slots, values, texts, sizes, strict=True):
            slot.holder[slot.field] = value if size <= max(cap, 1) else _cut(text, slot, seq, cap, encoding)
        cost = cost_of(copy, encoding)
        if cost <= limit or cap <= floor:
            return copy, cost
        cap = max(min(cap - 1, cap * limit // cost), floor)


def _cut(text: str, slot: Slot, seq: int, cap: int, encoding: str) -> str | Message:
    marker = f"\n[… message {seq} shortened …]\n"
    spare = cap - tokens.count(marker, encoding)
    if spare >= 2:
        end = spare // 3
        text = tokens.head(text, spare - end, encoding) + marker + tokens.tail(text, end, encoding)
    elif slot.form == "text":
        text = tokens.head(text, cap - 1, encoding) + "…"
    if slot.form == "text":
        return text
    fields = {"shortened": text} if spare >= 2 else {}
    return fields if slot.form == "object" else dumps(fields)

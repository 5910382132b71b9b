"""Making messages fit: the head and tail of what is long, around a marker that names the seq."""

from collections.abc import Sequence

from memory_store import tokens
from memory_store.codec import dumps
from memory_store.formats import Message
from memory_store.formats.openai_chat import call_fields, part_text
from memory_store.messages.cost import cost_of, part_cost

_WORTH_KEEPING = 24
"""Below this many tokens a text says little, so media and unknown fields go before it shrinks further."""

STUB_ABOVE = 100
"""A tool result of at most this many tokens would hardly be shorter as a stub."""


def stub(result: Message, seq: int) -> Message:
    """What stands for an old tool result."""
    text = f"[result shortened: message {seq}]"
    return {"role": "tool", "tool_call_id": result["tool_call_id"], "content": text}


def fair_share(costs: Sequence[int], room: int) -> int:
    """The highest cap under which the costs sum to at most `room`: only the largest give way."""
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
        smaller = _drop_a_part(message, seq, encoding)
        if smaller is None:
            return _cut_texts(_bare(message), seq, limit, 0, encoding)
        message = smaller
        fitted, cost = _cut_texts(message, seq, limit, _WORTH_KEEPING, encoding)
    return fitted, cost


def _cut_texts(message: Message, seq: int, limit: int, floor: int, encoding: str) -> tuple[Message, int]:
    """Cap every text of the message at one length, which is no less than `floor`."""
    copy, slots = _slots(message)
    texts = [holder[field] for holder, field in slots]
    # Counting a long text to its end is wasted work: all that matters is that it is over the limit.
    most = max(limit, floor) + 8
    sizes = [tokens.count(tokens.head(text, most, encoding), encoding) for text in texts]
    for holder, field in slots:
        holder[field] = ""
    cap = max(fair_share(sizes, limit - cost_of(copy, encoding)), floor)
    while True:
        for (holder, field), text, size in zip(slots, texts, sizes, strict=True):
            holder[field] = text if size <= max(cap, 1) else _cut(text, field, seq, cap, encoding)
        cost = cost_of(copy, encoding)
        if cost <= limit or cap <= floor:
            return copy, cost
        cap = max(min(cap - 1, cap * limit // cost), floor)


def _slots(message: Message) -> tuple[Message, list[tuple[Message, str]]]:
    """A copy of the message, and the places in it that hold text that can be cut."""
    copy = dict(message)
    slots: list[tuple[Message, str]] = []
    if isinstance(copy.get("content"), str):
        slots.append((copy, "content"))
    elif copy.get("content"):
        copy["content"] = [dict(part) for part in copy["content"]]
        slots += [(part, "text") for part in copy["content"] if part["type"] == "text"]
    if "tool_calls" in copy:
        copy["tool_calls"] = [dict(call) for call in copy["tool_calls"]]
        for call in copy["tool_calls"]:
            body, argument = call_fields(call)
            call[body] = dict(call[body])
            slots.append((call[body], argument))
    return copy, slots


def _cut(text: str, field: str, seq: int, cap: int, encoding: str) -> str:
    marker = f"\n[… message {seq} shortened …]\n"
    spare = cap - tokens.count(marker, encoding)
    if spare >= 2:
        end = spare // 3
        text = tokens.head(text, spare - end, encoding) + marker + tokens.tail(text, end, encoding)
    elif field == "arguments":
        return "{}"
    else:
        text = tokens.head(text, cap - 1, encoding) + "…"
    return dumps({"shortened": text}) if field == "arguments" else text


def _drop_a_part(message: Message, seq: int, encoding: str) -> Message | None:
    """The message without its dearest parts that can't be cut, or None if it has none."""
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    whole = sorted((part_cost(p, encoding), i) for i, p in enumerate(parts) if p["type"] != "text")
    other = {k: cost_of({k: v}, encoding) for k, v in message.items() if k not in _ESSENTIAL}
    dearest = max(other, key=other.__getitem__, default=None)
    if dearest is not None and (not whole or other[dearest] > whole[-1][0]):
        marker = f"[{dearest[:40]} left out: message {seq} shortened]"
        rest = {name: value for name, value in message.items() if name != dearest}
        if parts:
            return {**rest, "content": [*parts, {"type": "text", "text": marker}]}
        return {**rest, "content": f"{content}\n{marker}" if content else marker}
    if not whole:
        return None
    # An eighth at a time, so that a message of thousands of parts takes dozens of passes.
    dropped = {index for _, index in whole[-1 - len(whole) // 8 :]}
    kept = [
        {"type": "text", "text": f"{part_text(part)} [left out: message {seq} shortened]"}
        if index in dropped
        else part
        for index, part in enumerate(parts)
    ]
    return {**message, "content": kept}


_ESSENTIAL = ("role", "content", "name", "tool_calls", "tool_call_id")


def _bare(message: Message) -> Message:
    """Only what the endpoint requires of the message, with its content as one text."""
    bare: Message = {name: message[name] for name in ("role", "content", "tool_call_id") if name in message}
    if isinstance(bare.get("content"), list):
        bare["content"] = "\n".join(map(part_text, bare["content"]))
    for call in message.get("tool_calls", ()):
        body, argument = call_fields(call)
        kept = {"name": call[body]["name"], argument: call[body][argument]}
        bare.setdefault("tool_calls", []).append({"id": call["id"], "type": body, body: kept})
    return bare

"""Making a message cost less: cutting its texts, and putting placeholders for what can't be cut."""

from collections.abc import Sequence

from memory_store import tokens
from memory_store.codec import dumps
from memory_store.formats.blocks import SERVER_CALLS, is_server_result
from memory_store.formats.content import Message
from memory_store.formats.cost import (
    FRAMING,
    cost_of,
    holds_opaque,
    json_cost,
    part_cost,
    unknown_part_fields,
)
from memory_store.formats.media_cost import IMAGE, media_price
from memory_store.formats.message import read
from memory_store.formats.outcome import has_failed, last_line
from memory_store.formats.parts import (
    Call,
    Media,
    Other,
    Part,
    Result,
    Slot,
    Text,
    Turn,
    clone,
    placeholder,
    string,
    walk,
    without,
    words,
)
from memory_store.formats.registry import FORMATS, format_of, reader_of

Label = int | str
"""What a placeholder calls the message: its seq, or words if it has none yet."""

_WORTH_KEEPING = 24
"""Below this many tokens a text says little, so media and unknown fields go before it shrinks further."""

STUB_ABOVE = 100
"""A tool result of at most this many tokens would hardly be shorter as a stub."""

_SHORT = 200
"""Characters of a result's text that aren't worth leaving out."""

# As Anthropic names them, and as the frameworks do.
_SERVER_CALLS = SERVER_CALLS | {"server_tool_call"}
_SERVER_CALL_IDS = ("tool_use_id", "tool_call_id", "id")


def fair_share(costs: Sequence[int], room: int) -> int:
    """The highest cap under which the costs sum to at most `room`: only the largest are cut."""
    for taken, cost in enumerate(sorted(costs)):
        share = room // (len(costs) - taken)
        if cost > share:
            return max(share, 0)
        room -= cost
    return max(costs, default=0)


def shorten(message: Message, seq: Label, limit: int, encoding: str) -> tuple[Message, int]:
    """The message within `limit` tokens, or its smallest valid form if that is more; and its cost."""
    message = _with_less_detail(message)
    fitted, cost = _cut_texts(message, seq, limit, _WORTH_KEEPING, encoding)
    while cost > limit:
        smaller = _drop_a_part(message, seq, encoding)
        if smaller is None:
            return _cut_texts(_bare_form(message), seq, limit, 0, encoding)
        message = smaller
        fitted, cost = _cut_texts(message, seq, limit, _WORTH_KEEPING, encoding)
    return fitted, cost


def _with_less_detail(message: Message) -> Message:
    """OpenAI's large images at "high" detail. At its original size, a photo is over the default budget."""
    copy: Message = clone(message)
    for part in walk(read(copy).parts):
        if isinstance(part, Media) and "image_url" in part.source and media_price(part) > IMAGE:
            address = part.source["image_url"]
            (address if isinstance(address, dict) else part.source)["detail"] = "high"
    return copy


def _cut_texts(message: Message, seq: Label, limit: int, floor: int, encoding: str) -> tuple[Message, int]:
    """Cap every text of the message at one length, which is no less than `floor`."""
    copy, slots = _text_slots(message)
    values = [slot.holder[slot.field] for slot in slots]
    texts = [value if isinstance(value, str) else dumps(value) for value in values]
    # Counting a long text to its end is wasted work: all that matters is that it is over the limit.
    most = max(limit, floor) + 8
    sizes = [tokens.count(tokens.head(text, most, encoding), encoding) for text in texts]
    for slot in slots:
        slot.holder[slot.field] = ""
    cap = max(fair_share(sizes, limit - cost_of(copy, encoding)), floor)
    while True:
        for slot, value, text, size in zip(slots, values, texts, sizes, strict=True):
            slot.holder[slot.field] = value if size <= max(cap, 1) else _cut(text, slot, seq, cap, encoding)
        cost = cost_of(copy, encoding)
        if cost <= limit or cap <= floor:
            return copy, cost
        cap = max(min(cap - 1, cap * limit // cost), floor)


def _cut(text: str, slot: Slot, seq: Label, cap: int, encoding: str) -> str | Message:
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


def stub(result: Message, seq: int) -> Message:
    """What stands for a message of old tool results. What else the message says stays."""
    if result.get("role") == "tool":
        text = _stub_text(read(result).results[0], seq)
        return {"role": "tool", "tool_call_id": result["tool_call_id"], "content": text}
    copy: Message = clone(result)
    for part in read(copy).results:
        _replace_result(part, _stub_text(part, seq))
    return copy


def _stub_text(result: Result, seq: int) -> str:
    """It says how the step ended, or a model would take a failed step for done."""
    output = words(result.parts)
    failed = ". The step failed" if result.is_error or has_failed(output) else ""
    ending = f". Last line: {line}" if (line := last_line(output)) else ""
    return f"[result shortened: message {seq}{failed}{ending}]"


def _replace_result(result: Result, text: str) -> None:
    _replace(result.source, FORMATS[result.format].with_result(result.source, text))


def _replace(holder: Message, fields: Message) -> None:
    holder.clear()
    holder.update(fields)


def _text_slots(message: Message) -> tuple[Message, list[Slot]]:
    """A copy of the message, and the places in it that hold text that can be cut."""
    copy: Message = clone(message)
    slots: list[Slot | None] = []
    for part in walk(read(copy).parts):
        if isinstance(part, Text):
            slots.append(part.slot)
        elif isinstance(part, Call):
            slots += part.slots
        elif isinstance(part, Media) or (isinstance(part, Other) and part.label != "compaction"):
            slots += [text.slot for text in part.texts]
    return copy, [slot for slot in slots if slot and slot.holder.get(slot.field)]


def _drop_a_part(message: Message, seq: Label, encoding: str) -> Message | None:
    """The message without its costliest parts that can't be cut, or None if it has none. Reasoning stays."""
    copy: Message = clone(message)
    turn = read(copy)
    parts = turn.parts
    if copy.get("role") == "tool":
        parts = turn.results[0].parts
    whole = sorted((part_cost(p, turn, encoding), i) for i, p in enumerate(parts) if _can_drop(p, turn))
    unknown = without(reader_of(copy).other_fields(copy), "name")
    fields = {f: json_cost({f: copy[f]}, encoding) for f in unknown if not holds_opaque({f: copy[f]})}
    costliest = max(fields, key=fields.__getitem__, default=None)
    if costliest is not None and (not whole or fields[costliest] + FRAMING > whole[-1][0]):
        marker = f"[{costliest[:40]} left out: message {seq} shortened]"
        content, rest = copy.get("content"), without(copy, costliest)
        if content and isinstance(content, list):
            return rest | {"content": [*content, format_of(copy).text_part(marker, copy["role"])]}
        return rest | {"content": f"{content}\n{marker}" if content else marker}
    if not whole:
        return None
    # An eighth at a time, so that a message of thousands of parts takes dozens of passes.
    _leave_out([parts[index] for _, index in whole[-1 - len(whole) // 8 :]], parts, message, seq)
    return copy


def without_media(message: Message, seq: Label) -> Message | None:
    """The message with a placeholder for each image, audio or file that it holds inline, or None."""
    copy: Message = clone(message)
    turn = read(copy)
    parts = turn.results[0].parts if copy.get("role") == "tool" else turn.parts
    inline = [part for part in parts if any(map(_is_inline, walk([part]))) and _can_drop(part, turn)]
    if not inline:
        return None
    _leave_out(inline, parts, message, seq)
    return copy


def _is_inline(part: Part) -> bool:
    """A text file doesn't count, since its tokens bound it."""
    return isinstance(part, Media) and len(part.data) > _SHORT and not part.is_text


def _leave_out(dropped: list[Part], parts: list[Part], message: Message, seq: Label) -> None:
    """Put placeholders for some of the parts, which were read from a copy of the message."""
    marker = f"[left out: message {seq} shortened]"
    for part in _with_partners(dropped, parts):
        if isinstance(part, Result):
            _replace_result(part, f"{words(part.parts)} {marker}")
        elif isinstance(part, Media | Other):
            text = f"{words([part]) if isinstance(part, Media) else placeholder(part)} {marker}"
            _replace(part.source, format_of(message).placeholder(part.source, message, text))
    for part in parts:  # they point into what was left out
        if isinstance(part, Text) and "citations" in part.source:
            del part.source["citations"]


def _can_drop(part: Part, turn: Turn) -> bool:
    if isinstance(part, Result):
        return any(not isinstance(p, Text) or (not p.slot and len(p.text) > _SHORT) for p in part.parts)
    return isinstance(part, Media | Other) and not (part.source is turn.source and turn.role == "tool")


def _with_partners(dropped: list[Part], parts: list[Part]) -> list[Part]:
    """A tool that Anthropic ran goes with its result."""

    def server_id(part: Part) -> str:
        if isinstance(part, Other) and (part.label in _SERVER_CALLS or is_server_result(part.label)):
            return next(filter(None, (string(part.source, name) for name in _SERVER_CALL_IDS)), "")
        return ""

    ids = set(map(server_id, dropped)) - {""}
    return [part for part in dropped if not server_id(part)] + [p for p in parts if server_id(p) in ids]


def _bare_form(message: Message) -> Message:
    """Only what the provider requires of the message, with its texts as one."""
    copy: Message = clone(message)
    turn = read(copy)
    for part in turn.parts:
        if isinstance(part, Text | Call):
            for name, value in unknown_part_fields(part, turn).items():
                if name != "caller" and not holds_opaque({name: value}):
                    del part.source[name]
    if not (field := reader_of(copy).parts_field):
        return copy
    copy.pop("name", None)
    parts = turn.results[0].parts if copy.get("role") == "tool" else turn.parts
    texts = [part for part in parts if isinstance(part, Text) and part.source]
    if texts and isinstance(copy.get(field), list):
        if len(texts) == len(copy[field]) and field == "content" and "type" not in copy:
            copy[field] = words(texts)
        else:
            merged = {id(text.source) for text in texts[1:]}
            texts[0].source["text"] = words(texts)
            copy[field] = [part for part in copy[field] if id(part) not in merged]
    return copy

"""What speakers say of themselves: any sentence in the first person that is no question or request."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from memory_store.notes.subjects import (
    Subject,
    is_comment,
    is_news,
    is_of_life,
    says_changed,
    subject_of,
    tells_of_change,
    terms_in,
    themes_in,
)
from memory_store.text import comparable, is_chinese, sentences
from memory_worker.compaction.languages import cue
from memory_worker.compaction.message_text import MessageText
from memory_worker.compaction.voice import ELIDED

ORDER, HEALTH, IDENTITY, TASTE, FAMILY, PLAIN = 9.5, 9.0, 8.0, 6.5, 4.5, 2.6
"""Weights. The words that select them only rank a statement: it is kept without any."""
NEWS = 7.0
"""The weight of a change. What it outdates may share no word with it, so it must outlast any taste."""
PASSING = 1.8
"""The weight of one about the task at hand, which its session needs and the user's next does not."""

_SHORT = 8
"""Terms. A sentence with more is less and less about the one word that gave it its weight."""
_RARE = 3
"""Notes. A subject that more of them have is what the talk is about anyway."""
_BARE = 60
"""Characters up to which a reply may mean nothing without its question."""
_JOINED = 180
"""Characters of two sentences that make one note."""
_FEW_SENTENCES = 4
"""A message with more is prose, in which a sentence with no "I" is not about its speaker."""
_DETAILS = {"name", "home", "phone", "email"}
"""What users ask to have changed, and so state anew."""
_SECRET = re.compile(r"(?:^|[,，]| and )(?:(?! and )[^,，]){0,80}\[redacted\]\W*?(?=$|[,，]| and )")
_INTRODUCES = re.compile(r"(?:I'm|I’m|I am|This is) [A-Z]|我是")
_SPECIFIC = re.compile(r"(?<=[a-z] )[A-Z][a-z]+|\d+|《")
_PLEASE = re.compile(r"\bplease\b|请|回[答复]")
_JOINT = re.compile(r"[,，;]| (?=(?:and|but|so|since|because|though|say) I\b)")
_CODE = re.compile(r"[{}=\\]|\[\"|\w\(|;$")

_SELF, _OTHER, _CONTINUES, _FILLER, _CHATTER = map(cue, ("self", "other", "continues", "filler", "chatter"))
_CLAUSE_END, _ASKS, _OPENS, _COMMANDS = map(cue, ("clause end", "asks", "opens a question", "commands"))
_TAG, _WANTS, _UNREAL, _CONDITION = map(cue, ("tag", "wants", "unreal", "condition"))
_ORDER, _HEALTH, _TASTE, _FAMILY, _EVENT = map(cue, ("order", "health", "taste", "family", "event"))
_EDITS, _OFFERS, _REQUESTS, _PERSONAL = map(cue, ("edits", "offers", "requests", "personal"))
_EXPLAINS, _THIRD, _REVOKES = map(cue, ("explains", "third person", "revokes"))
_BODY, _CHOICE, _EVERY_TIME, _SUBJECT = map(cue, ("body", "choice", "every time", "own subject"))
_POINTS = cue("points at the talk")
_LASTING, _PASSING, _SUMS, _WOULD = map(cue, ("lasting", "passing", "sums", "would"))


class Reading(NamedTuple):
    """One sentence, or a few that only make sense together."""

    text: str
    statement: str = ""
    """The part that the speaker says of themselves."""
    weight: float = 0
    request: str = ""
    """The part that asks for something."""
    answers: bool = False
    """The statement quotes the assistant's question."""


class Known(NamedTuple):
    """What one of the speaker's notes is about."""

    subject: Subject
    weight: float


def readings(spoken: Sequence[str], prompt: MessageText | None, known: Sequence[Known]) -> list[Reading]:
    """`prompt` is the message that the sentences answer."""
    found: list[Reading] = []
    for sentence in spoken:
        if not (reading := _read(sentence, known)):
            continue
        if _is_aimed_elsewhere(reading, prompt, len(spoken), known):
            reading = Reading(sentence, request=reading.request)
        if found and _continues(found[-1], reading):
            before = found.pop()
            text = f"{before.text}{'' if is_chinese(sentence) else ' '}{sentence}"
            reading = Reading(text, text, max(before.weight, _weight(sentence)))
        found.append(reading)
    # In "Sure! It's Priya", the first sentence is not the answer.
    first = next((number for number, each in enumerate(found[:2]) if terms_in(each.text)), 0)
    if found and prompt and (answer := _answer(found[first], prompt)):
        found[first] = answer
    sums = any(_SUMS.search(comparable(reading.request)) for reading in found)
    given = sums or bool(prompt and _REQUESTS.search(comparable(prompt.text[-400:])))
    return [each._replace(weight=PASSING) if _passes(each, given, known) else each for each in found]


def _is_aimed_elsewhere(
    reading: Reading, prompt: MessageText | None, length: int, known: Sequence[Known]
) -> bool:
    """Whether a statement with no "I" calls the listener by name, or is one of the many of some prose."""
    plain = bare(reading.statement)
    if not plain or reading.weight >= FAMILY or _SELF.search(plain) or _EVENT.match(plain):
        return False
    if prompt and prompt.name and re.search(rf"\b{re.escape(prompt.name)}\b", reading.statement):
        return True
    return length > _FEW_SENTENCES and not _follows(reading.statement, known)


def _passes(reading: Reading, given: bool, known: Sequence[Known]) -> bool:
    """Whether a plain statement is about the task at hand. Its figures may be `given` for a sum or a form."""
    plain = bare(reading.statement)
    if not plain or reading.weight >= FAMILY or reading.answers or _LASTING.search(plain):
        return False
    points = _POINTS.search(plain) and len(terms_in(plain)) <= 2 and not is_of_life(plain)
    if not (points or _PASSING.search(plain) or _CHOICE.search(plain) or (given and re.search(r"\d", plain))):
        return False
    return not (tells_of_change(plain) and _followed(reading.statement, known))


def is_of_self(text: str) -> bool:
    plain = bare(text)
    return bool(_SELF.search(plain) or _EVENT.match(plain)) or _leaves_out_self(text, plain)


def _leaves_out_self(text: str, plain: str) -> bool:
    """A brief remark on life, with nothing else as its subject, is its speaker's: "Hate flying."."""
    if (
        _SUBJECT.search(plain)
        or _PASSING.search(plain)
        or not 0 < len(terms_in(text)) <= (_SHORT if is_chinese(text) else _SHORT // 2 + 1)
    ):
        return False
    if is_news(text) or _TASTE.match(("我" if is_chinese(text) else "i ") + plain):
        return True
    # With no stop or comma, a few words are more likely something to look up.
    return bool(
        re.search("[.!,。！，]", text) and (is_of_life(text) or _HEALTH.search(plain) or _TASTE.search(plain))
    )


def is_idle(text: str) -> bool:
    """Whether all of it is politeness, or about the conversation or the listener."""
    # "That said, I don't own a car" tells something in the end.
    later = (text[joint.end() :] for joint in islice(_JOINT.finditer(text), 4))
    return _opens_idly(text) and not any(
        _SELF.search(bare(rest))
        and len(terms_in(rest)) > (not _SELF.match(bare(rest)))
        and not (_opens_idly(rest) or _WANTS.search(bare(rest)) or _PASSING.search(bare(rest)))
        for rest in later
    )


def _opens_idly(text: str) -> bool:
    plain = bare(text)
    of_listener = _OTHER.search(plain) and not (_SELF.match(plain) and specifics(text) > 1)
    return not terms_in(text) or bool(_CHATTER.search(plain) or of_listener)


def specifics(text: str) -> int:
    """How many names and numbers it has, up to three."""
    return min(len(_SPECIFIC.findall(text)), 3)


def bare(text: str) -> str:
    """Comparable, and without the "well" or "by the way" that it starts with."""
    plain = comparable(text).lstrip()
    return plain[filler.end() :] if (filler := _FILLER.match(plain)) else plain


def _read(sentence: str, known: Sequence[Known]) -> Reading | None:
    plain = bare(sentence)
    told, request = _split(sentence)
    if _UNREAL.search(plain):
        return None
    if ELIDED in sentence or _CODE.search(told):
        return Reading(sentence, request=request)
    if _gives_order(sentence, request, known):
        return Reading(sentence, sentence, ORDER)
    if request and _EDITS.search(plain) and themes_in(sentence) & _DETAILS:
        return Reading(sentence, sentence, IDENTITY)
    if not told and (told := _reason_in(sentence, known)):
        return Reading(sentence, sentence, _weight(told), request)
    told = _SECRET.sub("", told).lstrip(",， ")
    plain, weight = bare(told), _weight(told)
    if _CONDITION.search(plain) and not _holds_anyway(told, request):
        return Reading(sentence, request=sentence) if request else None
    if not plain or plain.endswith((":", "：")):
        return Reading(sentence, request=request and sentence)
    if (
        _WANTS.search(plain)
        and not any(each.search(plain) for each in (_HEALTH, _BODY, _LASTING))
        and not _TASTE.search(_WANTS.sub("", plain))
    ):
        return _without_wish(sentence, told)
    if weight < FAMILY and is_comment(told) and not (specifics(told) or _LASTING.search(plain)):
        kept = tells_of_change(told) and _follows(told, known)
        kept = kept or (_opens_idly(told) and not is_idle(told))
    else:
        kept = (is_of_self(told) and (weight >= FAMILY or not is_idle(told))) or _follows(told, known)
    if kept:
        return Reading(sentence, told, weight, request)
    return Reading(sentence, request=request and sentence)


def _gives_order(sentence: str, request: str, known: Sequence[Known]) -> bool:
    """Whether it tells the assistant what to do on every occasion, or takes that back."""
    plain = bare(sentence)
    if _REVOKES.search(plain) and any(note.weight >= ORDER for note in _followed(sentence, known)):
        return True
    if _is_question(sentence) and not re.match("(?:can|could|would) you|[请能]", plain):
        return False
    if _ORDER.search(plain):
        return True
    if len(plain) >= 2 * _BARE or _SELF.match(plain) or not _EVERY_TIME.search(plain):
        return False
    return bool(request or _PLEASE.search(plain)) or any(_COMMANDS.match(c) for _, c in _clauses(sentence))


def _holds_anyway(conditional: str, request: str) -> bool:
    """ "If it helps, I'm deaf" and "If I fly, I take the aisle" do. "If I fly, I would ..." doesn't."""
    outcome = "".join(plain for _, plain in list(_clauses(conditional))[1:])
    if _HEALTH.search(bare(conditional)) and (outcome or not request):
        return True
    return bool(_SELF.match(outcome)) and not _WOULD.search(outcome)


def _reason_in(request: str, known: Sequence[Known]) -> str:
    """What a request tells in passing: "Find a hike for my asthma", "How do I cope now that Max died?"."""
    if says_changed(request):
        terms = terms_in(request)
        if any(terms & note.subject.names for note in known if note.weight >= FAMILY):
            return request
    for start, plain in () if _is_question(request) else _clauses(request):
        if re.search(r"\bmy\b|我的", plain) and _HEALTH.search(plain):
            return request[start:]
        if _HEALTH.search(plain) and any(note.weight == HEALTH for note in _followed(plain, known)):
            return request[start:]
        if start and tells_of_change(plain) and _follows(request[start:], known):
            return request[start:]
    return ""


def _without_wish(sentence: str, told: str) -> Reading:
    """ "I'm a nurse, and I need a poem" tells one thing that lasts, and so may the reason for a wish."""
    starts = [0, *(end.end() for end in _JOINT.finditer(told))]
    wish = next(
        (a for a, b in zip(starts, [*starts[1:], None], strict=True) if _WANTS.search(bare(told[a:b]))), 0
    )
    before = _trimmed(told[:wish])
    if is_of_self(before) and ((weight := _weight(before)) >= FAMILY or not is_idle(before)):
        # "I have a big family, so I need three rows of seats" is one lasting need.
        kept = told if re.match(r"\W*(?:so|所以)", told[wish:]) else before
        return Reading(sentence, kept, weight, sentence[wish:].strip())
    reason = re.search(r"(?:\b(?:since|because) (?=I\b|my\b)|因为(?=我)).*", told[wish:])
    if (
        reason
        and not _WANTS.search(bare(reason[0]))
        and (specifics(reason[0]) or _weight(reason[0]) >= FAMILY)
    ):
        return Reading(sentence, told, _weight(reason[0]), sentence)
    return Reading(sentence, request=sentence)


def _split(sentence: str) -> tuple[str, str]:
    """The part that tells, and the part that asks."""
    question, clauses = _is_question(sentence), list(_clauses(sentence))
    asking = [
        start
        for number, (start, plain) in enumerate(clauses)
        if _ASKS.match(plain)
        or ((question or not (number or sentence.endswith("."))) and _OPENS.match(plain))
        or (not number and _COMMANDS.match(plain) and not _EVENT.match(plain))
    ]
    if not clauses or not (asking or question):
        return sentence, ""
    if question and _TAG.match(clauses[-1][1]):
        return "", sentence
    cut = asking[0] if asking else clauses[-1][0]
    if cut > clauses[0][0]:
        return _trimmed(sentence[:cut]), sentence[cut:]
    for start, plain in clauses[1:]:  # "What can I cook, since I'm vegan?"
        reason = re.sub("^(?:since|because|as|given that|for someone like|因为) ?", "", plain)
        tells = _SELF.match(reason) and (
            _weight(reason) >= FAMILY or (len(terms_in(reason)) > 1 and not (question or is_idle(reason)))
        )
        if tells and start > max(asking, default=0):
            return sentence[start:].rstrip("?？"), _trimmed(sentence[:start])
    return "", sentence


def _clauses(sentence: str) -> Iterator[tuple[int, str]]:
    """Where each starts, and its bare text."""
    starts = [0, *(end.end() for end in _CLAUSE_END.finditer(sentence))]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        if plain := bare(sentence[start:end]):
            yield start, plain


def _is_question(sentence: str) -> bool:
    return sentence.rstrip('!！)”"').endswith(("?", "？"))


def _trimmed(clauses: str) -> str:
    return re.sub(r" (?:and|but|so)$", "", clauses.rstrip(",;，-–— ")).rstrip(",;，-–— ")


def _weight(text: str) -> float:
    plain, terms = bare(text), len(terms_in(text))
    plain_weight = PLAIN + specifics(text) / 5 + min(terms, 4) / 20
    if _HEALTH.search(plain) and terms <= 2 * _SHORT:
        return HEALTH
    if _HEALTH.search(plain) and not _PASSING.search(plain):
        return IDENTITY
    tiers = [plain_weight]
    if is_news(text) and not _PASSING.search(plain):
        tiers.append(NEWS)
    if _BODY.search(plain):
        tiers.append(IDENTITY * min(_SHORT / max(terms, 1), 1))
    of_another = _THIRD.search(plain) and not _FAMILY.search(plain) and "partner" not in themes_in(text)
    if (themes_in(text) and not of_another) or (
        terms <= 3 and _INTRODUCES.search(text) and not _CHATTER.search(plain)
    ):
        tiers.append(IDENTITY * min(_SHORT / max(terms, 1), 1) ** 0.5)
    if terms and _TASTE.search(plain) and not _OTHER.search(plain) and not _CHOICE.search(plain):
        tiers.append(TASTE * min(2 * _SHORT / terms, 1))
    if _FAMILY.search(plain):
        tiers.append(FAMILY + specifics(text) / 2)
    return max(tiers)


def _follows(told: str, known: Sequence[Known]) -> bool:
    """Whether it is on the subject of a note, like "Max died yesterday"."""
    return not is_idle(told) and bool(_followed(told, known))


def _followed(text: str, known: Sequence[Known]) -> list[Known]:
    """The notes that a short sentence takes up. Mere words in common won't do: all talk has those."""
    subject = subject_of(text)
    if len(subject.terms) > _SHORT * (1 + subject.change):
        return []
    of_another = _THIRD.search(bare(text)) and not subject.change
    same = [] if of_another else [note for note in known if note.subject.themes & subject.themes]
    taken_up = [note for note in known if note.subject.is_taken_up_by(subject)]
    return same + [
        note
        for note in taken_up
        if subject.change
        or subject.terms & note.subject.names
        or (note.weight >= HEALTH and not of_another)
        or (subject.head in note.subject.terms and len(taken_up) <= _RARE and not of_another)
    ]


def _continues(before: Reading, reading: Reading) -> bool:
    """Whether it only makes sense after the other, like "She has asthma" or "I prefer tea instead"."""
    plain = bare(reading.text)
    if reading.request or any(mark in before.text + plain for mark in (ELIDED, "[redacted]")):
        return False
    if before.statement != before.text:  # "What can my son eat? He has asthma."
        of_kin = _FAMILY.search(bare(before.text)) or "partner" in themes_in(before.text)
        return bool(of_kin and _THIRD.match(plain)) and len(before.text + plain) < _JOINED
    if before.weight >= FAMILY and _TASTE.search(bare(before.text)) and _EXPLAINS.search(plain):
        return len(before.text + plain) < 2 * _JOINED and not themes_in(plain)
    telling = _HEALTH.search(plain) or specifics(reading.text) or tells_of_change(plain)
    return bool(telling and _CONTINUES.match(plain)) and len(before.text + plain) < _JOINED


def _answer(reading: Reading, prompt: MessageText) -> Reading | None:
    """A short reply to a question about the speaker, with that question."""
    reply = reading.text
    asks = reading.request and (_is_question(reply) or len(reply.split()) > 2 or is_chinese(reply))
    stands = reading.weight >= TASTE and _SELF.search(bare(reply))
    if asks or stands or "[redacted]" in reply or ELIDED in reply:
        return None
    if len(reply) > (_BARE // 3 if is_chinese(reply) else _BARE):
        return None
    last = list(sentences(prompt.text[-400:]))[-2:]
    asked = [each for each in last if _is_question(each) or _REQUESTS.search(comparable(each))]
    question = " ".join(asked)
    plain = comparable(question)
    polite = _CHATTER.search(bare(reply)) or re.match(r"\W*sorry to", comparable(reply))
    if not asked or _OFFERS.search(plain) or len(question) > 3 * _BARE or polite:
        return None
    if reading.statement and len(terms_in(reply)) > 3:  # it can stand alone
        return None
    # As the speaker would say it, so that "Do you like jazz?" weighs as a taste.
    weight = _weight(
        re.sub(r"\byou\b", "i", re.sub(r"\byour\b", "my", plain)).replace("你", "我").replace("您", "我")
    )
    personal = _PERSONAL.search(plain) or (is_of_life(question) and not _SUBJECT.match(plain))
    of_speaker = personal or _OTHER.search(plain) or _HEALTH.search(plain)
    if _THIRD.search(plain) or _PASSING.search(plain) or not (of_speaker or len(terms_in(plain)) <= 1):
        return None
    if (_OTHER.search(plain) or _PERSONAL.search(plain)) and themes_in(question):
        weight = max(weight, IDENTITY)
    weight = HEALTH if _HEALTH.search(bare(reply)) else max(weight, reading.weight)
    if weight < FAMILY and not (personal and not _SELF.search(bare(reply))):
        return None
    text = f"（被问到“{question}”）{reply}" if is_chinese(question) else f'(asked "{question}") {reply}'
    return Reading(reply, text, weight, answers=True)

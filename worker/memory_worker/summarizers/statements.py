"""What the sentences of a message do. The scorer judges each, and code joins those that belong together."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from memory_store.language.scorer import ANSWER, Scores, score, tokens_of
from memory_store.language.words import content_words
from memory_store.notes.record import Note, speaker_and_words
from memory_store.text import is_chinese, sentences
from memory_worker.compaction.message_text import MessageText
from memory_worker.compaction.quoting import ELIDED
from memory_worker.compaction.voice import Turn

ORDER, HEALTH, IDENTITY, TASTE, PLAIN = 9.5, 9.0, 8.0, 6.5, 4.5
"""The weights of what lasts. They come in steps, so that of two notes of one kind the newer ranks first."""
_CHANGE = 0.4
"""What a change weighs more. It may share no word with what it ends, and must never be cut before that."""

_AMID_A_TASK = 0.7
_SURE_TO_FORGET = 0.6
_BRIEF = 7
"""Words of a sentence that is about each of them."""
_LONGEST = 600
"""Characters of a lasting statement. It is kept whole or not at all."""
_LONGEST_JOINED = 320
_LONGEST_ANSWER = 60
_LONGEST_QUESTION = 180
_CODE = re.compile(r"[{}=\\]|\[\"|\w\(|;$")
_ABBREVIATION = re.compile(r"(?:(?:, |\()[a-z]{2,6}|\b[A-Z][a-z]{1,3})\.$")
_CLAUSE_END = re.compile("[,，;、،]| [-–—] ")
_OPTION = re.compile(r"^[ \t*]*\(?(\d{1,2}|[A-Za-z])[.)、）:] ?(.+)", re.MULTILINE)
_OPTION_NAME = re.compile(r"[:：(（]| [-–—] ")
_MARK = re.compile(r"(?<![A-Za-z\d'’])(?:\d{1,2}|[A-Za-z])(?![A-Za-z\d'’])")

Act = Literal[
    "states", "asks", "supposes", "picks", "retracts", "forgets", "reports", "promises", "tells", "chats"
]
_ACTS: dict[str, Act] = {"request": "asks", "role": "supposes", "chatter": "chats"}


class Statement(NamedTuple):
    """One sentence, or a few that only make sense together."""

    text: str
    act: Act
    """Only what "states" lasts. "retracts" takes back an earlier message. "tells" is any other content."""
    weight: float = 0
    """How much it matters, if it lasts."""
    answers: bool = False
    """It quotes the assistant's message before it."""


class Subjects:
    """The words of a speaker's notes."""

    def __init__(self) -> None:
        self._weights: dict[str, list[float]] = defaultdict(list)

    def add(self, note: Note) -> None:
        if note.section == "goals" and note.weight >= PLAIN:
            for word in content_words(speaker_and_words(note.text)[1]):
                self._weights[word].append(note.weight)

    def weight_of(self, words: set[str]) -> float:
        """Of the heaviest note with one of the words. A word that many notes have tells nothing."""
        found = (self._weights.get(word, ()) for word in words)
        return max((weight for weights in found if len(weights) <= 2 for weight in weights), default=0)


def is_question(text: str) -> bool:
    return text.rstrip('!！)”"').endswith(("?", "？", "؟"))


def of_user(turn: Turn, known: Subjects | None = None, *, played: bool = False) -> list[Statement]:
    """The user's own statements, or those that they make in a role. `known` is what their notes are about."""
    spoken = [part for each in _mended(turn.played if played else turn.own) for part in _split(each)]
    judged = [score(sentence) for sentence in spoken]
    found: list[Statement] = []
    # Once a message has set up a role or a supposition, the rest of it belongs to that.
    personal = not turn.is_letter
    for number, (sentence, scores) in enumerate(zip(spoken, judged, strict=True)):
        personal = personal and (played or scores.role < 0.6 or scores.unplay > 0.5)
        others = [*judged[:number], *judged[number + 1 :]]
        needed = _needed(turn, sentence, others) if personal else 2
        statement = _statement(sentence, scores, needed)
        if known and needed < _AMID_A_TASK and (weight := _weight_as_news(statement, scores, others, known)):
            statement = Statement(sentence, "states", max(weight, statement.weight))
        if found and (joined := _joined(found[-1], statement, scores)):
            found[-1] = joined
        else:
            found.append(statement)
    if found and turn.prompt and personal and not played and found[0].act not in ("forgets", "retracts"):
        reply = _together(*spoken)
        answer = _choice(reply, turn.prompt)
        if not answer and turn.prompt.is_meant_for(turn.said):
            answer = _answer(reply, found, turn.prompt)
        if answer:
            return [answer]
    return found


def of_assistant(turn: Turn) -> list[Statement]:
    found = []
    for sentence in turn.own:
        scores = score(sentence)
        act: Act = "chats" if scores.chatter > 0.6 else "tells"
        if is_question(sentence) or sentence.endswith((":", "：")):
            act = "chats"
        elif max(scores.done, scores.promise) > max(0.3, 2 * (scores.info + scores.request)):
            act = "reports" if scores.done > scores.promise else "promises"
        found.append(Statement(sentence, act))
    return found


def settles(done: str, waiting: str) -> bool:
    """Whether both speak of one thing. With two different numbers they don't."""
    both = content_words(done), content_words(waiting)
    numbers = [{word for word in words if any(map(str.isdigit, word))} for words in both]
    shared = len(both[0] & both[1])
    same = not all(numbers) or bool(numbers[0] & numbers[1])
    return same and shared >= 2 and shared * 4 >= min(map(len, both))


def taken_back(text: str, retraction: str) -> str:
    """A note's text, with what the user said next to cancel or limit it."""
    return (
        f"{text}（随后说：{retraction}）"
        if is_chinese(text)
        else f'{text} (then the user said "{retraction}")'
    )


def _together(*parts: str) -> str:
    return ("" if is_chinese("".join(parts)) else " ").join(parts)


def _mended(spoken: Sequence[str]) -> list[str]:
    """The sentences, less the breaks at a dot that may only end an abbreviation."""
    found: list[str] = []
    for sentence in spoken:
        if found and (short := _ABBREVIATION.search(found[-1])) and len(found[-1]) < _LONGEST:
            scores = score(sentence)
            stands_alone = scores.info < 0.4 if short[0].istitle() else scores.request + scores.chatter > 0.7
            if not stands_alone:
                found[-1] += f" {sentence}"
                continue
        found.append(sentence)
    return found


def _split(sentence: str) -> list[str]:
    """A fact and a question that only a comma joins are two sentences: "I'm vegan, what can I cook?"."""
    joints = list(_CLAUSE_END.finditer(sentence)) if is_question(sentence) else []
    if joints and score(sentence).role < 0.3:
        fact, question = sentence[: joints[-1].start()], sentence[joints[-1].end() :].strip()
        if content_words(question) and score(question).request > 0.5 and score(f"{fact}.").lasting > 0.7:
            return [fact, question]
    return [sentence]


def _needed(turn: Turn, sentence: str, others: Sequence[Scores]) -> float:
    """How sure the scorer must be that the sentence lasts. It must be surer amid a task."""
    task = sum(each.request + each.role + each.info for each in others)
    task += 2 * (turn.voice.borrowed or "```" in turn.said.text)
    # A long sentence or a question has more words that can mislead the scorer.
    least = min(0.1 + (len(tokens_of(sentence)) / 30) ** 2, 0.65)
    if is_question(sentence):
        *told, asked = _CLAUSE_END.split(sentence)
        if told and not content_words(asked):  # "..., am I?" puts all of it in doubt
            return 1
        least = 0.5 if any(score(clause).lasting > 0.4 for clause in (*told, asked) if told) else 0.93
    if not others:  # then it leads up to nothing, and a remark that may be chatter is worth the risk
        return least * (1 - 0.7 * score(sentence).chatter)
    least = max(least, 0.45)
    return least + max(0.95 - least, 0) * task / (task + 1.5 + sum(each.lasting for each in others))


def _statement(sentence: str, scores: Scores, needed: float) -> Statement:
    # What lasts is spread over several kinds, so "forget" can be the likeliest one of a plain fact.
    if (scores.kind == "forget" or scores.forget > 0.4) and scores.forget > scores.lasting:
        # In doubt it hides nothing, and isn't noted either, since it may name a secret.
        return Statement(sentence, "forgets" if scores.forget > _SURE_TO_FORGET else "chats")
    # A longer one is a correction, which says for itself what it is about.
    if scores.retract > 0.4 and scores.change < 0.4 and len(content_words(sentence)) <= _BRIEF:
        return Statement(sentence, "retracts")
    if (
        needed < 1
        and not _is_unfit(sentence)
        and len(sentence) <= _LONGEST
        and not sentence.endswith((":", "："))
    ):
        if scores.remember > 0.6 and scores.lasting > 0.5:
            return Statement(sentence, "states", max(_weight(scores), IDENTITY))
        # News such as "Dropped out" has few words to go by, and must not be missed.
        is_news = scores.change > 0.6 and scores.role < 0.3 and len(content_words(sentence)) > 1
        # A short complaint or a choice also speaks of "I", and belongs to its session.
        if scores.lasting > max(needed, 0.4 * (scores.request + scores.pick)) or (
            is_news and needed < _AMID_A_TASK
        ):
            return Statement(sentence, "states", _weight(scores))
    if (is_question(sentence) and scores.kind != "chatter") or scores.request > 0.3:
        return Statement(sentence, "asks")
    if scores.pick > 0.6:
        return Statement(sentence, "picks")
    return Statement(sentence, _ACTS.get(scores.kind, "tells") if content_words(sentence) else "chats")


def _weight_as_news(statement: Statement, scores: Scores, others: Sequence[Scores], known: Subjects) -> float:
    """What a brief remark weighs for taking up the subject of a note: "The bakery closed". Else 0.

    It says little by itself, but without it the note would pass for current. Beside a request it must
    sound like a change, since talk about a task keeps returning to the subjects of its own notes.
    """
    may_ask = is_question(statement.text) or scores.request + scores.role > 0.6
    may_ask = may_ask or any(each.request > 0.5 for each in others)
    may_be_news = (statement.act in ("tells", "asks") and not may_ask) or scores.change > 0.25
    words = content_words(statement.text)
    longest = _BRIEF * (3 if scores.retract > 0.5 else 1)
    if (
        not (may_be_news and 1 < len(words) <= longest)
        or statement.act == "forgets"
        or _is_unfit(statement.text)
    ):
        return 0
    return known.weight_of(words)


def _is_unfit(text: str) -> bool:
    """Whether a part of it is missing, or it is code."""
    return ELIDED in text or "[redacted]" in text or bool(_CODE.search(text))


def _weight(scores: Scores) -> float:
    change = _CHANGE * (scores.change > 0.4)
    if scores.order > scores.lasting / 2:
        return ORDER + change
    if scores.vital > scores.lasting / 3:
        return HEALTH + change
    if scores.identity > (0.1 * scores.lasting if change else max(0.6 * scores.lasting, 0.5)):
        return IDENTITY + change
    return TASTE + change if change or scores.lasting > 0.8 else PLAIN


def _joined(before: Statement, this: Statement, scores: Scores) -> Statement | None:
    """The two as one, if either would mislead or say nothing without the other."""
    text = _together(before.text, this.text)
    if "forgets" in (before.act, this.act):
        return None
    if this.act == "retracts":
        return before._replace(text=text, act="retracts" if before.act == "chats" else before.act)
    if len(text) > _LONGEST_JOINED or _is_unfit(text):
        return None
    if before.act == "retracts" and this.act == "states":  # "Just for today. Answer in French."
        return this._replace(text=text)
    if score(before.text).remember > 0.6 and (
        before.text[-1] in ":：" or len(content_words(before.text)) < 3
    ):
        return Statement(text, "states", max(this.weight, IDENTITY)) if this.act != "asks" else None
    if scores.refers > 0.5 and this.act != "asks" and "states" in (before.act, this.act):
        adds = this.act == "states" or scores.lasting > 0.15
        return Statement(text, "states", max(before.weight, this.weight)) if adds else None
    return None


def _last_question(prompt: MessageText) -> str:
    asked = [each for each in list(sentences(prompt.text[-400:]))[-2:] if is_question(each)]
    return asked[-1] if asked and len(asked[-1]) <= _LONGEST_QUESTION else ""


def _is_brief(reply: str) -> bool:
    return len(reply) <= (_LONGEST_ANSWER // 3 if is_chinese(reply) else _LONGEST_ANSWER)


def _answer(reply: str, found: Sequence[Statement], prompt: MessageText) -> Statement | None:
    """A short reply to a question about the speaker, with that question."""
    question = _last_question(prompt)
    if not (question and _is_brief(reply)) or is_question(reply) or _is_unfit(reply):
        return None
    is_sentence = len(reply) > 5 if is_chinese(reply) else len(reply.split()) > 2
    alone = score(reply)
    if is_sentence and all(each.act == "states" for each in found) and alone.refers < 0.5:
        return None
    scores = score(question + ANSWER + reply)
    if scores.lasting < 0.6 or (is_sentence and alone.chatter + alone.request > 0.8):
        return None
    text = f"（被问到“{question}”）{reply}" if is_chinese(question) else f'(asked "{question}") {reply}'
    return Statement(text, "states", _weight(scores), answers=True)


def _choice(reply: str, prompt: MessageText) -> Statement | None:
    """A pick among listed options, with the option that its number or letter names, or else with them all."""
    options = {
        mark.upper(): _OPTION_NAME.split(words.replace("*", ""), 1)[0].strip()[:_LONGEST_ANSWER]
        for mark, words in _OPTION.findall(prompt.text[-4000:])
    }
    if len(options) < 2 or not _is_brief(reply):
        return None
    if reply.strip(".。!) ").upper() not in options and score(reply).pick < 0.5:
        return None
    # Inside a sentence, a small letter is more likely a word.
    marks = [mark.upper() for mark in _MARK.findall(reply) if not mark.islower() or len(reply) < 3]
    named = [mark for mark in marks if mark in options]
    if not named and score(reply).refers < 0.3:  # "Yes, go ahead" picks none of them
        return None
    listed = "; ".join(f"{mark}. {options[mark]}" for mark in named or list(options)[:8])
    if is_chinese(listed + reply):
        return Statement(f"{reply}（{'即' if named else '选项：'}{listed}）", "picks", answers=True)
    return Statement(f"{reply} ({'that is' if named else 'of'} {listed})", "picks", answers=True)

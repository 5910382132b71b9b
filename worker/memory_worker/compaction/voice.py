"""Which words of a message are its speaker's own, and which are pasted, quoted, supposed or played."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from memory_store.codec import hash_id
from memory_store.notes.render import OPENINGS
from memory_store.search.passages import OPEN as RECALLED
from memory_store.text import comparable, sentences
from memory_worker.compaction.languages import cue
from memory_worker.compaction.message_text import MessageText

ELIDED = "“…”"
"""Stands for a quotation that was taken out of a sentence."""

_OPENINGS = "|".join(re.escape(opening.strip()) for opening in (*OPENINGS, RECALLED))
_OUR_BLOCK = re.compile(rf"(?:{_OPENINGS}).*?(?:</(?:memory|recalled)>|\Z)", re.DOTALL)
_CODE = re.compile(r"(```|\"\"\"|~~~).*?(?:\1|\Z)", re.DOTALL)
_SET_OFF = re.compile(r"^ {0,3}>.*", re.MULTILINE)
_LAYOUT = re.compile(r"^[ \t]*(?:[-*•+] |#|\||\d{1,2}[.)、]|\*\*[^*\n]{1,80}\*\*:?$).*", re.MULTILINE)
_BULLET = re.compile(r"^[ \t]*(?:[-*•+]|\d{1,2}[.)]) ", re.MULTILINE)
_QUOTATION = re.compile(
    r'"[^"]{1,2000}"|“[^“”]{1,2000}”|“[^“”\n]{1,2000}|「[^「」]{1,2000}」|『[^『』]{1,2000}』|«[^«»]{1,2000}»'
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,400}['’](?!\w)"
)
_COLON = re.compile(r"：|:(?![\d/)(])")
_LABEL = re.compile(r"(?:\[[^\]]{1,30}\] ?)?(?:[A-Z]\w*(?: [A-Z]\w*)?|[^\x00-\x7f]{1,3})")
_LONGEST_TITLE = 80

_SELF, _FILLER, _ASIDE, _SOURCE = map(cue, ("self", "filler", "aside", "source"))
_TEXT_TASK, _POINTS, _INVITES, _LETTER = map(cue, ("text task", "points", "invites", "letter"))
_SUPPOSES, _SHOWS, _ASKS, _COMMANDS = map(cue, ("supposes", "shows", "asks", "commands"))
_POINTS_AT_TEXT, _WORDING = map(cue, ("points at a text", "wording"))
_NO_OBJECT, _REPORTS, _STAGE = map(cue, ("no object", "reports", "stage direction"))
_PLAY, _END_PLAY, _OUT_OF_PLAY = map(cue, ("play", "end of play", "out of play"))


@dataclass(frozen=True, slots=True)
class VoiceState:
    """What the user's earlier messages mean for the next. It holds no text, so it may be stored."""

    playing: bool = False
    """A role-play is going on."""
    awaited: bool = False
    """The last one asked for work on a text that it didn't bring."""
    borrowed: bool = False
    """The last one had someone else's words, which a reply may repeat."""
    speakers: tuple[str, ...] = ()
    """Hashes of the first three names, "" among them."""

    def is_owner(self, name: str, owner: str) -> bool:
        """Whether the speaker of a user message is the session's owner."""
        named = [speaker for speaker in self.speakers if speaker]
        return len(self.speakers) < 2 or (name == " ".join(owner[:64].split()) if name else len(named) < 2)


class Turn(NamedTuple):
    said: MessageText
    own: list[str]
    """The sentences in which the speaker speaks for themselves. Of a reply, only prose."""
    played: list[str]
    """Those that are spoken in a role."""
    prompt: MessageText | None
    """The assistant's message just before it."""
    voice: VoiceState
    """As the message leaves it."""


def without_our_blocks(said: MessageText) -> MessageText:
    """A backend may append a message that still holds a memory or recalled block."""
    return replace(said, text=_OUR_BLOCK.sub("", said.text)) if "<" in said.text else said


def without_code(text: str) -> str:
    return _CODE.sub("\n", text)


def turns_of(
    messages: Iterable[MessageText], voice: VoiceState, earlier: MessageText | None = None
) -> list[Turn]:
    """`voice` and `earlier` are what came before the messages."""
    turns = []
    for said in map(without_our_blocks, messages):
        prompt = earlier if earlier and earlier.role == "assistant" else None
        own: list[str] = []
        played: list[str] = []
        if said.role == "user":
            own, played, voice = _hear(said, prompt, voice)
        elif said.role != "tool" and (voice.playing or not voice.borrowed):
            prose = _LAYOUT.sub("", _SET_OFF.sub("", without_code(said.text)))
            (played if voice.playing else own).extend(sentences(prose.replace("**", "")))
        turns.append(Turn(said, own, played, prompt, voice))
        earlier = said
    return turns


def _hear(
    said: MessageText, prompt: MessageText | None, voice: VoiceState
) -> tuple[list[str], list[str], VoiceState]:
    speakers = tuple(dict.fromkeys([*voice.speakers, said.name and hash_id(said.name)[:8]]))[:3]
    if voice.awaited and (not prompt or _INVITES.search(comparable(prompt.text[-300:]))):
        return [], [], VoiceState(voice.playing, borrowed=True, speakers=speakers)
    text = said.text.strip()
    text = text[1:-1] if _QUOTATION.fullmatch(text) else text
    unquoted = _QUOTATION.sub(_unless_speech, _SET_OFF.sub("", without_code(text)))
    lines = [list(sentences(line)) for line in _BULLET.sub("", unquoted).splitlines()]
    heard = [sentence for line in lines for sentence in line]
    spoken, awaited = _up_to_handover(heard, {line[-1] for line in lines if line})

    own: list[str] = []
    played: list[str] = []
    playing, aside, staged = voice.playing, False, bool(_STAGE.match(comparable(text[:300])))
    for sentence, following in zip(spoken, [*spoken[1:], ""], strict=False):
        plain = comparable(sentence)
        opening = _PLAY.search(f"{plain} {comparable(following)}")
        ends = playing and bool(_END_PLAY.search(plain))
        playing = not ends and (playing or bool(opening and opening.start() < len(plain) - 2))
        aside = aside or bool(_OUT_OF_PLAY.search(plain))
        (played if (playing or staged) and not aside else own).append(sentence)
    borrowed = spoken != heard or ELIDED in unquoted or bool(_SET_OFF.search(text))
    return own, played, VoiceState(playing, awaited and unquoted == text, borrowed, speakers)


def _unless_speech(found: re.Match[str]) -> str:
    """Titles and terms stay where they are."""
    words = found[0][1:-1]
    title = words.isascii() and words.istitle()
    speech = len(words) > _LONGEST_TITLE or (not title and _SELF.search(comparable(words)))
    return ELIDED if speech else found[0]


def _up_to_handover(heard: Sequence[str], line_ends: set[str]) -> tuple[list[str], bool]:
    """The sentences before someone else's text begins, and whether that is still to come."""
    spoken: list[str] = []
    for number, sentence in enumerate(heard, 1):
        plain, last = comparable(sentence), number == len(heard)
        bare = plain[filler.end() :] if (filler := _FILLER.match(plain)) else plain
        if _LETTER.match(plain) or _SUPPOSES.match(bare):
            return spoken, False
        lead, *rest = _COLON.split(sentence, 1)
        if rest and _introduces(comparable(lead), comparable(rest[0]).lstrip()):
            return [*spoken, f"{lead}: {ELIDED}"], last and not rest[0].strip()
        if rest and _LABEL.fullmatch(lead) and not _ASIDE.search(comparable(lead)) and _SELF.search(plain):
            return spoken, False  # a line of a transcript
        if report := _REPORTS.search(plain):
            return [*spoken, f"{sentence[: report.end()]}{ELIDED}"], False
        if (task := _TEXT_TASK.search(bare)) and not _names_its_text(bare, task):
            if _SELF.search(bare, task.end()) and not _SOURCE.search(bare, task.end()):
                sentence = f"{sentence[: len(plain) - len(bare) + task.end()]} {ELIDED}"  # noqa: PLW2901
            # On a line of its own below a text, it can only mean that text.
            below = number > 1 and heard[number - 2] in line_ends and ELIDED not in sentence
            if last and (below or _POINTS.search(bare)):
                return [sentence], not below and ELIDED not in sentence
            return [*spoken, sentence], last and ELIDED not in sentence
        spoken.append(sentence)
        if _SHOWS.search(bare):
            return spoken, last
        asks = _ASKS.match(bare) or _COMMANDS.match(bare) or bare.endswith(("?", "？"))
        if asks and (pointer := _POINTS_AT_TEXT.search(bare)):
            if last and pointer[0] in ("above", "上面", "以上"):
                return [sentence], False
            if not last and (sentence in line_ends or _WORDING.search(bare)):
                return spoken, False
    return spoken, False


def _names_its_text(sentence: str, task: re.Match[str]) -> bool:
    """Whether a task says what it is for, as "Summarize Dune" does, so that no text has to come with it."""
    rest = sentence[task.end() :]
    if re.match(r' ?["“「]', rest) and ELIDED not in rest:
        return True
    return not (
        _NO_OBJECT.search(rest) or _SOURCE.search(task[0]) or _POINTS.search(sentence) or _SELF.search(rest)
    )


def _introduces(lead: str, rest: str) -> bool:
    """Whether the words ahead of a colon announce a text, or another speaker."""
    announced = _TEXT_TASK.search(lead) or _SOURCE.search(lead) or _POINTS.search(lead)
    changes_voice = _SELF.match(rest) and not _SELF.match(lead)
    return bool(announced or changes_voice) and not _ASIDE.search(lead)

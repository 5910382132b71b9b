"""Which sentences of a message are its speaker's own, and which are pasted, supposed or played."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from memory_store.codec import dumps, hash_id
from memory_store.language.scorer import score
from memory_store.notes.render import OPENINGS
from memory_store.search.passages import OPEN as RECALLED
from memory_store.text import sentences
from memory_worker.compaction import quoting
from memory_worker.compaction.message_text import MessageText
from memory_worker.compaction.quoting import ELIDED

_OPENINGS = "|".join(re.escape(opening.strip()) for opening in (*OPENINGS, RECALLED))
_OUR_BLOCK = re.compile(rf"(?:{_OPENINGS}).*?(?:</(?:memory|recalled)>|\Z)", re.DOTALL)
_LAYOUT = re.compile(r"^[ \t]*(?:[-*•+] |#|\||\d{1,2}[.)、]|\*\*[^*\n]{1,80}\*\*:?$).*", re.MULTILINE)
_BULLET = re.compile(r"^[ \t]*(?:[-*•+]|\d{1,2}[.)]) ", re.MULTILINE)
_COLON = re.compile(r"：|:(?![\d/)(])| -- ")
_ASIDE = re.compile("[(（:：]")
_ENDS_OF_MESSAGE = 40
"""Of a user's message, so many sentences are read at either end."""
_ENDS_OF_REPLY = 3
"""Of a reply, so many. What it did or promises stands there, and its middle explains."""
_LONGEST_INVITATION = 200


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
    """Hashes of the first three names, "" among them. In a group, that of the last speaker's id."""
    players: tuple[str, ...] = ()
    """In a group: hashes of the ids of those who are in a role-play."""

    def is_owner(self, name: str, owner: str) -> bool:
        return is_owner(name, owner, self.speakers)


def is_owner(name: str, owner: str, names: Collection[str]) -> bool:
    """Whether a user message with this name is the owner's. `names` stand for all of the session's.

    A name must be found in the owner's id, as "Ana" is in "ana@example.com", or it may be anyone's.
    In a session with no owner, a lone speaker counts as the user. A name that repeats the role is none.
    """
    if not name or (name.casefold() == "user" and name != owner):
        return sum(map(bool, names)) < 2
    if not owner:
        return len(names) < 2
    words, known = (set(re.findall(r"[^\W_]+", text.casefold())) for text in (name, owner))
    return name == " ".join(owner[:64].split()) or set() < words <= known


def may_be_owner(name: str, owner: str, names: Collection[str]) -> bool:
    """Also true for a lone name. That is too unsure for a note, but a request to forget is not ignored."""
    return len(names) < 2 or is_owner(name, owner, names)


def speaker_hash(speaker_id: str) -> str:
    return hash_id(dumps(speaker_id))[:8]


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
    is_letter: bool = False
    """All of the message is a letter. Its requests are the speaker's, but it may have been pasted."""


def without_our_blocks(said: MessageText) -> MessageText:
    """A backend may append a message that still holds a memory or recalled block."""
    return replace(said, text=_OUR_BLOCK.sub("", said.text)) if "<" in said.text else said


def turns_of(
    messages: Iterable[MessageText], voice: VoiceState, earlier: MessageText | None = None
) -> list[Turn]:
    """`voice` and `earlier` are what came before the messages."""
    turns = []
    for said in map(without_our_blocks, messages):
        turn = Turn(said, [], [], earlier if earlier and earlier.role == "assistant" else None, voice)
        if said.speaker_id:
            turn = _heard_in_group(turn, speaker_hash(said.speaker_id))
        elif said.role == "user":
            turn = _heard(turn)
            turn = turn._replace(voice=replace(turn.voice, players=voice.players))
        elif said.role != "tool" and (voice.playing or not voice.borrowed):
            prose = _LAYOUT.sub("", quoting.without_set_off(quoting.without_wrapping(said.text)))
            spoken = _ends(list(sentences(prose.replace("**", ""))), _ENDS_OF_REPLY)
            turn = turn._replace(played=spoken) if voice.playing else turn._replace(own=spoken)
        turns.append(turn)
        earlier, voice = said, turn.voice
    return turns


def _ends(items: list[str], size: int) -> list[str]:
    return items if len(items) <= 2 * size else [*items[:size], *items[-size:]]


def _heard_in_group(turn: Turn, speaker: str) -> Turn:
    """One speaker's role-play, or a text that they have announced, says nothing of another's words."""
    before = turn.voice
    own = VoiceState(speaker in before.players, before.awaited and before.speakers == (speaker,))
    turn = _heard(turn._replace(voice=own))
    players = (*(each for each in before.players if each != speaker), *[speaker] * turn.voice.playing)
    return turn._replace(voice=replace(turn.voice, speakers=(speaker,), players=players))


def _heard(turn: Turn) -> Turn:
    """A user's turn with its sentences, and the voice that it leaves."""
    said, voice = turn.said, turn.voice
    speakers = tuple(dict.fromkeys([*voice.speakers, said.name and hash_id(said.name)[:8]]))[:3]
    if voice.awaited and _invites(turn.prompt):
        return turn._replace(voice=VoiceState(voice.playing, borrowed=True, speakers=speakers))
    text, forwarded = quoting.without_headers(quoting.without_wrapping(quoting.without_code(said.text)))
    text = "\n".join(line.rstrip() for line in text.strip().splitlines())
    outside = quoting.without_letters(text)
    is_letter = bool(text) and not outside.strip()
    rest = text if is_letter else outside
    rest = quoting.without_quotations(quoting.without_transcript(quoting.without_set_off(rest)))
    lines = [line for each in _BULLET.sub("", rest).splitlines() if (line := list(sentences(each)))]
    heard = _ends([sentence for line in lines for sentence in line], _ENDS_OF_MESSAGE)
    spoken, awaited = _without_handed_text(heard, lines[-1] if len(lines) > 1 else [])
    own, played, playing = _by_role(spoken, voice.playing)
    borrowed = forwarded or spoken != heard or rest not in (text, text[1:-1])
    awaited = awaited and rest == said.text.strip()
    return Turn(said, own, played, turn.prompt, VoiceState(playing, awaited, borrowed, speakers), is_letter)


def _invites(reply: MessageText | None) -> bool:
    """Whether the reply to a request for work on a text only asks for that text."""
    if not reply:
        return True
    return len(reply.text) <= _LONGEST_INVITATION and all(
        score(sentence).kind not in ("done", "info") for sentence in sentences(reply.text)
    )


def _without_handed_text(heard: Sequence[str], last_line: Sequence[str]) -> tuple[list[str], bool]:
    """The sentences less a text that one of them hands over, and whether that text is still to come."""
    for number, sentence in enumerate(heard):
        lead, *after = _COLON.split(sentence, 1)
        is_last = number == len(heard) - 1
        if after and _introduces(lead, after[0]):
            spoken, awaited = [*heard[:number], f"{lead}: {ELIDED}"], is_last and not after[0].strip()
        elif score(sentence).text > 0.4 and not re.search(r'["“「]', sentence):
            if number and sentence in last_line:  # on a line of its own below a text, it means that text
                return list(last_line), False
            spoken, awaited = list(heard[: number + 1]), is_last
        else:
            continue
        # After the text, on a line of its own, the speaker may say what they want done with it.
        closing = [each for each in last_line if len(last_line) == 1 and each != sentence]
        closing = [each for each in closing if score(each).request > 0.8]
        return spoken + closing, awaited
    return list(heard), False


def _introduces(lead: str, rest: str) -> bool:
    """Whether the words ahead of a colon announce a text."""
    scores = score(f"{lead}:")
    if scores.text > 0.4:
        return True
    # What a task ends with is its material, however much it sounds like a fact.
    return scores.request + scores.role > 0.7 and len(lead) > 20 and score(rest).lasting > 0.5


def _by_role(spoken: Sequence[str], playing: bool) -> tuple[list[str], list[str], bool]:
    """The speaker's own sentences, those that are played, and whether a role-play goes on after them."""
    own: list[str] = []
    played: list[str] = []
    aside = False
    for sentence in spoken:
        scores = score(sentence)
        if playing and max(scores.unplay, score(_COLON.split(sentence, 1)[0]).unplay) > 0.2:
            aside = True
            playing = bool(_ASIDE.search(sentence))  # "(OOC: ...)" only steps out for this message
        elif scores.play > 0.5 and scores.role > 0.5:
            playing, aside = True, False
        (played if playing and not aside else own).append(sentence)
    return own, played, playing

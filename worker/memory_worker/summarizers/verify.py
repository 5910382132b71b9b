"""Verifying each change that the LLM proposes by its quote, and making a note of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from memory_store.codec import printable
from memory_store.language.secrets import redact_secrets
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import Note, new_id
from memory_store.notes.speakers import in_group
from memory_store.notes.values import value_of
from memory_store.text import clip, sentences
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText
from memory_worker.compaction.voice import is_owner, may_be_owner
from memory_worker.summarizers.base import Forget, Reading, Rejected, Task
from memory_worker.summarizers.figures import disagreement
from memory_worker.summarizers.prompt import handles, open_question, text_of
from memory_worker.summarizers.quotes import Quote
from memory_worker.summarizers.reply import Proposal
from memory_worker.summarizers.tracing import Tracer

_WEIGHTS = {"session": (2.0, 3.2, 4.5, 6.0, 8.0), "user": (3.0, 4.5, 6.0, 8.0, 9.0)}
"""By importance, on the scale that the extractive summarizer's notes and exact values have too."""
_SUMMARY_WEIGHT = 8.6
_LONGEST_NOTE = 1000
_LONGEST_QUOTE = 300
_LONGEST_KEY = 64
_REASONS = {
    "no_text": "It has no text.",
    "no_quote": "Its quote is missing, or is in no message. Copy the words exactly, from one message.",
    "not_own_words": (
        "Its quote is not the user's own words, but another speaker's, a tool's or a pasted text's. "
        "Those give no fact about the user, no goal and no order. If it is a mere finding, "
        'make it about "session", in section "done", and say whose words they are.'
    ),
    "speaker": "Several speakers say its quote. Set first and last to the one message that it rests on.",
    "figure": (
        "Its text has {figure}, which its quote does not bear out. Correct the text, or quote the words "
        "that give this figure. If they spell it out, quote no other number."
    ),
}


@dataclass(frozen=True, slots=True)
class Fault:
    proposal: Proposal
    cause: str
    """A key of `_REASONS`. It has none of the note's text, so it may be logged."""
    figure: str = ""

    @property
    def reason(self) -> str:
        return _REASONS[self.cause].format(figure=self.figure)


class Verifier:
    """It gathers the `reading` of one task from the changes that pass."""

    def __init__(self, task: Task) -> None:
        self._passed: list[Proposal] = []
        self._task, self._named, self._tracer = task, handles(task), Tracer(task)
        self.reading = Reading(shown={note.id for note in self._named.values()})
        self._names = {said.name for said in task.messages if said.role == "user"}
        texts = [f"{said.name} {said.whole}" for said in task.messages]
        notes = [*self._named.values(), *filter(None, [task.summary])]
        self._shown = "\n".join([task.owner, open_question(task), *texts, *map(text_of, notes)])

    def take(self, proposals: Sequence[Proposal]) -> list[Fault]:
        """Add those that pass to the reading, and return the faults of the others."""
        # Forgets come first, since another change may hold the rest of a note that one of them names.
        ordered = sorted(proposals, key=lambda each: each.op != "forget")
        faults = [fault for each in ordered if (fault := self._take(each))]
        self._passed = [each for each in proposals if each not in (fault.proposal for fault in faults)]
        if self._collapses():
            raise Rejected("the LLM's reply would have collapsed the notes")
        return faults

    def take_repairs(self, proposals: Sequence[Proposal]) -> int:
        """Add those of a second reply that pass, and return how many do. It may repeat the first's."""
        before = list(self.reading.changes)
        mended = sum(not self._take(each) for each in proposals if each not in self._passed)
        if self._collapses():
            self.reading.changes, mended = before, 0
        return mended

    def take_summary(self, given: str | None) -> None:
        """Keep its sentences but for any with a figure that is in nothing the model was shown."""
        known = "\n".join([self._shown, *(each.note.text for each in self.reading.changes if each.note)])
        text = _cleaned(given)
        for sentence in list(sentences(text)):
            if disagreement(sentence, "", known, known):
                text = _cleaned(text.replace(sentence, ""))
        if not text:
            return
        messages, earlier = self._task.messages, self._task.summary
        span = (earlier.first or 1 if earlier else messages[0].seq, messages[-1].seq)
        trace = self._tracer.trace(text, messages, [earlier] if earlier else [])
        self.reading.summary = Note(
            id=new_id(),
            section="done",
            text=text,
            at=messages[-1].at,
            first=span[0],
            last=span[1],
            depends_on=((min(span[0], trace.depends_on[0][0]), span[1]),),
            borrowed=trace.borrowed,
            origin="llm",
            weight=_SUMMARY_WEIGHT,
            kind="account",
        )

    def concerned(self, faults: Sequence[Fault]) -> tuple[dict[str, Note], list[MessageText]]:
        """The notes and the messages that the model must see again, to repair these changes."""
        ids = {note.id for fault in faults for note in self._targets(fault.proposal)[0]}
        seqs = set()
        for proposal in (fault.proposal for fault in faults):
            found = self._find(proposal, Quote(proposal.quote or ""))
            terms = key_terms(f"{proposal.text} {proposal.quote}")
            likeliest = max(self._task.messages, key=lambda said: len(terms & key_terms(said.whole)))
            seqs |= {proposal.first, proposal.last, (found[0] if found else likeliest).seq}
        notes = {handle: note for handle, note in self._named.items() if note.id in ids}
        return notes, [said for said in self._task.messages if said.seq in seqs]

    def _take(self, proposal: Proposal) -> Fault | None:
        targets, values = self._targets(proposal)
        text, quote = _cleaned(proposal.text), Quote(proposal.quote or "")
        writes = proposal.op in ("add", "replace")
        if writes and not text:
            return Fault(proposal, "no_text")
        if writes and self._takes_rest(text, proposal.key, targets):
            return None
        if not (found := self._find(proposal, quote)):
            return Fault(proposal, "no_quote")
        said, words = found
        is_own = self._is_owners(said) and not quote.is_pasted_in(said.text)
        if cause := self._mistakes_speaker(proposal, quote, said, targets):
            return Fault(proposal, cause)
        if proposal.op == "forget":
            if not (is_own or (self._may_be_owners(said) and not quote.is_pasted_in(said.text))):
                return Fault(proposal, "not_own_words")
            self._forget(proposal, said, targets, values)
            return None

        ends_users = any(note in self._task.user_notes or _subject_of(note) for note in targets)
        is_foreign = said.role == "tool" or (said.role == "user" and quote.is_pasted_in(said.text))
        # What the assistant did or promised is no fact about the user, but the session may keep it.
        is_report = not (is_own or is_foreign) and proposal.section in ("done", "open")
        says_users = proposal.about == "user" or (not proposal.about and bool(proposal.key) and is_own)
        is_users = ends_users or (says_users and not is_report)
        section = "goals" if is_users else proposal.section or (targets[0].section if targets else "goals")
        if not is_own:
            # In a session with no owner, any of the users may speak of themselves.
            is_guest = said.role == "user" and not self._task.owner
            sets_goal = (writes and section == "goals") or any(note.section == "goals" for note in targets)
            if (is_users and not is_guest) or (is_foreign and sets_goal):
                return Fault(proposal, "not_own_words")
        if any(note.at > said.at for note in targets if note.sources):
            return None  # an old session that is read late can't overrule what was said since

        ends = (*(note.id for note in targets), *values, *filter(None, map(value_of, targets)))
        if not writes:
            self.reading.changes.append(
                Change(None, ends, "user" if is_own else "session", said.seq, said.at)
            )
            return None
        cited = self._cited(proposal, said)
        around = "\n".join([*(each.whole for each in cited), *(note.text for note in targets)])
        if figure := disagreement(text, words, around, self._shown):
            return Fault(proposal, "figure", figure)
        key = self._key(proposal, targets) if is_users else None
        rivals = [
            n for n in self._rivals(key) if n.at <= said.at and _subject_of(n) in (None, said.speaker_id)
        ]
        trace = self._tracer.trace(text, cited, targets)
        note = Note(
            id=new_id(),
            section=section,
            text=text,
            quote=clip(words, _LONGEST_QUOTE),
            key=key,
            at=said.at,
            first=cited[0].seq,
            last=cited[-1].seq,
            depends_on=trace.depends_on,
            borrowed=trace.borrowed,
            origin="llm",
            weight=_WEIGHTS["user" if is_users else "session"][min(max(proposal.importance or 3, 1), 5) - 1],
        )
        if is_users and is_own and said.speaker_id:
            note = in_group(note.model_copy(update={"speaker_id": said.speaker_id, "speaker": said.name}))
        ends = (*ends, *(rival.id for rival in rivals if rival.id not in ends))
        self.reading.changes.append(Change(note, ends, "user" if is_users and is_own else "session"))
        return None

    def _targets(self, proposal: Proposal) -> tuple[list[Note], list[str]]:
        """The notes that it names, but for a person's, and the exact values that it spells out."""
        names = [str(name) for name in proposal.ids or ()] if proposal.op != "add" else []
        found = {name: self._named.get(f"n{name}" if name.isdigit() else name.lower()) for name in names}
        notes = [note for note in found.values() if note and note.origin != "person"]
        return notes, [name for name, note in found.items() if not note and len(name) > 3]

    def _find(self, proposal: Proposal, quote: Quote) -> tuple[MessageText, str] | None:
        """The message that has the quote, and the words there. A reply often repeats the user's."""
        return next(reversed(self._likeliest(proposal, quote)), None)

    def _likeliest(self, proposal: Proposal, quote: Quote) -> list[tuple[MessageText, str]]:
        """The messages that have the quote: the user's if any has, and of those the cited ones if any is."""
        first, last = proposal.first or proposal.last or 0, proposal.last or proposal.first or 0
        found = [(said, words) for said in self._task.messages if (words := quote.in_text(said.whole))]
        ranks = [(self._is_owners(said), first <= said.seq <= last) for said, _ in found]
        return [pair for pair, rank in zip(found, ranks, strict=True) if rank == max(ranks)]

    def _mistakes_speaker(
        self, proposal: Proposal, quote: Quote, said: MessageText, targets: Sequence[Note]
    ) -> str | None:
        """In a group, the cause of a fault if the change could reach another speaker's notes."""
        if not self._task.is_group:
            return None
        if any(_subject_of(note) not in (None, said.speaker_id) for note in targets):
            return "not_own_words"
        speakers = {each.speaker_id for each, _ in self._likeliest(proposal, quote)}
        is_personal = proposal.about != "session" or proposal.op == "forget"
        return "speaker" if is_personal and len(speakers) > 1 else None

    def _cited(self, proposal: Proposal, quoted: MessageText) -> list[MessageText]:
        """The messages from `first` to `last`, unless the quote shows that these numbers are wrong."""
        first, last = proposal.first or quoted.seq, proposal.last or quoted.seq
        if not first <= quoted.seq <= last:
            return [quoted]
        return [said for said in self._task.messages if first <= said.seq <= last]

    def _is_owners(self, said: MessageText) -> bool:
        """Whether its author has notes that it may change: the session's owner, or a group's speaker."""
        if self._task.is_group:
            return bool(said.speaker_id)
        return said.role == "user" and is_owner(said.name, self._task.owner, self._names)

    def _may_be_owners(self, said: MessageText) -> bool:
        task = self._task
        return said.role == "user" and not task.is_group and may_be_owner(said.name, task.owner, self._names)

    def _key(self, proposal: Proposal, replaced: Sequence[Note]) -> str | None:
        """The note stays without a key that a person has set."""
        key = _cleaned(proposal.key)[:_LONGEST_KEY]
        if not key and len(replaced) == 1:
            key = replaced[0].key or ""
        key = next((each for each in self._task.profile_keys if each.casefold() == key.casefold()), key)
        taken = {note.key.casefold() for note in self._task.added if note.key}
        return key if key and key.casefold() not in taken else None

    def _rivals(self, key: str | None) -> list[Note]:
        written = [change.note for change in self.reading.changes if change.note]
        return [
            note for note in (*self._task.notes, *self._task.user_notes, *written) if key and note.key == key
        ]

    def _forget(self, proposal: Proposal, request: MessageText, notes: list[Note], values: list[str]) -> None:
        words = re.split("[,，、;；]", printable(proposal.text or ""))
        older = tuple(note for note in notes if note.at <= request.at)
        is_guess = not self._is_owners(request)
        self.reading.forgets.append(Forget(request, older, (*words, *values)[:50], is_guess=is_guess))

    def _takes_rest(self, text: str, key: str | None, targets: Sequence[Note]) -> bool:
        """Whether the text is what else a forgotten note said. No message of the batch has that to quote."""
        for forget in self.reading.forgets:
            for whole in (note for note in forget.notes if not targets or note in targets):
                is_part = set() < key_terms(text) < key_terms(whole.text)
                if is_part and not disagreement(text, whole.text, "", ""):
                    kept_key = key if key == whole.key else None
                    rest = whole.model_copy(update={"id": new_id(), "text": text, "key": kept_key})
                    self.reading.forgets.append(replace(forget, notes=(whole,), words=(), note=rest))
                    return True
        return False

    def _collapses(self) -> bool:
        """Open items may all be settled at once. A reply that ends most other notes in one go is confused."""
        lasting = {note.id for note in (*self._task.notes, *self._task.user_notes) if note.section != "open"}
        ended = lasting & {note_id for change in self.reading.changes for note_id in change.ends}
        lost = len(ended) - sum(bool(change.note) for change in self.reading.changes)
        return lost > max(len(lasting) * 0.6, 3)


def _subject_of(note: Note) -> str | None:
    """The speaker whom a group's note is about. Only their own words may end it."""
    return note.speaker_id if note.section == "goals" else None


def _cleaned(text: str | None) -> str:
    text = clip(redact_secrets(" ".join(printable(text or "").split())), _LONGEST_NOTE)
    return text if any(map(str.isalnum, text)) else ""

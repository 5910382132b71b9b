"""A context taken apart: each thing that the model gets, with the message that it came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from memory_store import ranges
from memory_store.context.result import RECALLED, Context, lines_of
from memory_store.context.system_message import STORED, all_pins
from memory_store.context.window import OPENING
from memory_store.formats import content_text
from memory_store.formats.describe import Described, Piece, describe
from memory_store.inspector.searchable import Searchable
from memory_store.notes.record import Note, Source
from memory_store.notes.render import words_of
from memory_store.search.passages import Quoted, quoted_in

Place = Literal["pins", "memory", "recalled", "window"]


@dataclass(frozen=True, slots=True)
class Row:
    place: Place
    message: Described
    seq: int = 0
    name: str = ""
    """A pin's."""
    is_shortened: bool = False


@dataclass(frozen=True, slots=True)
class _Text:
    place: Place
    text: Searchable
    source: Source | None = None
    name: str = ""


class Sent:
    """`ids` has the id of each session by its handle, and of the present one under the empty string."""

    def __init__(self, context: Context, ids: Mapping[str, str]) -> None:
        layout, lines = lines_of(context)
        self._here, self._verbatim = ids[""], context.coverage.verbatim if context.coverage else []
        opening = next(
            (line.seq for line in layout.stored if line.kind == OPENING and layout.shows_stored), 0
        )
        self.rows = [
            Row("pins", _plain("system", text), opening if name == STORED else 0, name)
            for name, text in all_pins(layout.stored, layout.view.header.pins).items()
        ]
        if context.summary:
            self.rows.append(Row("memory", _plain(layout.view.policy.memory_role, context.summary)))
        self.recalled: dict[tuple[str, int], list[Quoted]] = {}
        """By session id and seq."""
        left_out = set(map(id, layout.converted.left_out))
        for line in lines:
            if line.seq == RECALLED:
                self.rows.append(Row("recalled", describe(line.message)))
                for each in quoted_in(content_text(line.message)):
                    self.recalled.setdefault((ids.get(each.session, each.session), each.seq), []).append(each)
            elif id(line.message) not in left_out:
                self.rows.append(Row("window", describe(line.message), line.seq, "", line.is_shortened))
        self.window = {row.seq: row for row in self.rows if row.place == "window" and row.seq}
        self._texts = list(self._each_text())
        self._memory = Searchable(context.summary)

    def _each_text(self) -> Iterator[_Text]:
        for row in self.rows:
            if row.place == "memory":
                yield from (_Text("memory", Searchable(line)) for line in row.message.text.split("\n"))
            elif row.place != "recalled":
                source = source_of(self._here, row.seq) if row.seq else None
                yield _Text(row.place, Searchable(row.message.text), source, row.name)
        for (session_id, seq), passages in self.recalled.items():
            text = Searchable("\n".join(each.text for each in passages))
            yield _Text("recalled", text, source_of(session_id, seq))

    def place_of_note(self, note: Note) -> Place | None:
        """Where the context has what the note says."""
        whole, words = _gist(note)
        if self._memory.excerpt(whole):
            return "memory"
        for each in self._texts:
            if each.place != "memory" and each.text.excerpt(words):
                return each.place
        sources = sources_of(note, self._here)
        unseen = (
            s.session_id != self._here or ranges.subtract((s.first, s.last), self._verbatim) for s in sources
        )
        return "window" if sources and not any(unseen) else None

    def place_of_match(self, session_id: str, seq: int, excerpt: str) -> Place | None:
        """Of a shortened message, only if the passage that matched is left."""
        if (session_id, seq) in self.recalled:
            return "recalled"
        if session_id != self._here:
            return None
        if ranges.overlap(self._verbatim, seq, seq):
            return "window"
        row = self.window.get(seq)
        return "window" if row and Searchable(row.message.text).excerpt(Searchable(excerpt)) else None

    def find(self, value: Searchable, notes: Sequence[Note], seqs: Sequence[int]) -> list[dict[str, Any]]:
        """Each place that holds the value.

        `notes` tell which messages a line of memory came from, and `seqs` which of those have the value.
        """
        holding = [note for note in notes if Searchable(note.text).excerpt(value)]
        found = []
        for each in self._texts:
            if excerpt := each.text.excerpt(value):
                sources = [each.source] if each.source else []
                if each.place == "memory":
                    shown = (note for note in holding if each.text.excerpt(_gist(note)[0]))
                    spans = (span for note in shown for span in sources_of(note, self._here))
                    sources = list(dict.fromkeys(s for span in spans for s in self._narrowed(span, seqs)))
                found.append({"place": each.place, "name": each.name, "excerpt": excerpt, "sources": sources})
        return found

    def _narrowed(self, span: Source, seqs: Sequence[int]) -> list[Source]:
        within = [seq for seq in seqs if span.session_id == self._here and span.first <= seq <= span.last]
        return [source_of(self._here, seq) for seq in within] or [span]


def _plain(role: Any, text: str) -> Described:
    return Described(role, "", [Piece("text", text)])


def _gist(note: Note) -> tuple[Searchable, Searchable]:
    """What stands for the note in memory, and in a message. An exact value needs no label in either."""
    if note.value and note.value in note.text:
        return Searchable(note.value), Searchable(note.value)
    whole = note.text.rstrip(".。!！")
    return Searchable(whole), Searchable(whole if note.origin in ("llm", "person") else words_of(note.text))


def source_of(session_id: str, seq: int) -> Source:
    return Source(session_id=session_id, first=seq, last=seq)


def sources_of(note: Note, here: str) -> Sequence[Source]:
    """`here` is the session whose record may hold the note."""
    if note.sources or not (here and note.first and note.last):
        return note.sources
    return [Source(session_id=here, first=note.first, last=note.last)]

"""Keeping `Record.account` to a user's latest sessions, whether an LLM or code wrote its lines."""

from collections.abc import Collection, Sequence

from memory_store.notes.record import Note, Record, latest_sessions

_SESSIONS = 3
_OUTDATED_LINES = 60
"""How many lines are kept after they have left the account, for the sessions that still show them."""


def with_summary(record: Record, summary: Note) -> Record:
    """The user's record with the LLM's summary as the one line on its session."""
    return record if record.blocks(summary) else with_lines(record, summary.session_id, [summary])


def with_lines(
    record: Record, session_id: str, lines: Sequence[Note], unwanted: Collection[str] = ()
) -> Record:
    """The record with these as all of its lines on one session, and without those with the `unwanted` ids."""
    before = record.current_account
    others = [line for line in before if line.session_id != session_id and line.id not in unwanted]
    # A scheduled run says the same each time, and must not push out the sessions that the user had.
    texts = {line.text for line in lines}
    different = {line.session_id for line in others if line.text not in texts}
    wanted = [*(line for line in others if line.session_id in different), *lines]
    sessions = latest_sessions(wanted)[:_SESSIONS]
    kept = {line.id for line in wanted if line.session_id in sessions}
    if kept == {line.id for line in before}:
        return record
    # Sessions that show an outdated line go on finding it, so that their prompt caches last.
    ended = [
        line.model_copy(update={"status": "condensed"}) for line in record.account if line.id not in kept
    ]
    current = {line.id: line for line in (*before, *lines) if line.id in kept}
    return record.model_copy(update={"account": (*ended[-_OUTDATED_LINES:], *current.values())})

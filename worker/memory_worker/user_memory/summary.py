"""The LLM's summary of a session, as its line in the account of the user's latest sessions."""

from memory_store.notes.record import Note, Record, latest_sessions

_SESSIONS = 3
_OUTDATED_LINES = 60
"""How many lines are kept after they have left the account, for the sessions that still show them."""


def with_summary(record: Record, summary: Note) -> Record:
    """The user's record with this summary in place of all earlier lines on its session."""
    before = record.current_account
    lines = [*(line for line in before if line.session_id != summary.session_id), summary]
    sessions = latest_sessions(lines)[:_SESSIONS]
    current = {line.id: line for line in lines if line.session_id in sessions}
    if current.keys() == {line.id for line in before} or record.blocks(summary):
        return record
    ended = [
        line.model_copy(update={"status": "condensed"}) for line in record.account if line.id not in current
    ]
    return record.model_copy(update={"account": (*ended[-_OUTDATED_LINES:], *current.values())})

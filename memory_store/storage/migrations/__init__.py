"""The one ordered list of migrations, which bring what an older release stored up to date.

A record is migrated when a backend or a worker first touches it, and workers sweep the rest. So no other code
ever sees an older format. To add a migration, write its hooks in a file of this folder, and append it to
`MIGRATIONS`. `Migration` says what a hook may rely on.
"""

from memory_store.storage.migrations import appends, exact_ids, message_formats, notes, private, voice
from memory_store.storage.migrations.step import Migration

MIGRATIONS: list[Migration] = [
    Migration("Give an append a field for its agent", 3, append=appends.name_the_agent),
    Migration(
        "Give each message the kind and the cost of its own provider's format",
        3,
        session=message_formats.correct_transcript,
        append=message_formats.correct_append,
    ),
    Migration("Give window lines a column for their flags", 3, live=message_formats.rewrite_window),
    Migration(
        "Read Responses messages that were skipped for their owner's notes",
        3,
        session=message_formats.profile_skipped_text,
    ),
    Migration(
        "Give a note a kind, and a user's record an account",
        3,
        session=notes.give_notes_kinds,
        user=notes.give_notes_kinds,
    ),
    Migration(
        "Record which messages were said while user memory was off",
        3,
        session=private.mark_private_session,
        append=private.add_setting_to_append,
    ),
    Migration("Give an append a field for its speaker", 3, append=appends.name_no_speaker),
    Migration("Give a session's speakers a field of their own", 3, session=voice.nest_speakers),
    Migration(
        "Give a replaced note the time until which it held",
        3,
        session=notes.date_replaced_notes,
        user=notes.date_replaced_notes,
    ),
    Migration("Have the exact ids in messages indexed", 3, session=exact_ids.mark_for_indexing),
    Migration("Drop the list of notes that a session showed before", 3, session=notes.drop_former_copies),
]


def after(stored_format: int) -> list[Migration]:
    """The migrations that a record of this format still needs, in order."""
    return [migration for migration in MIGRATIONS if migration.format > stored_format]

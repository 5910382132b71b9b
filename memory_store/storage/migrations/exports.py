"""Running the migrations on a line of an export."""

from typing import Any

from memory_store.storage import migrations


def migrate_export(record: dict[str, Any], stored_format: int) -> None:
    """Bring a line that an older release exported up to date, in place."""
    for migration in migrations.after(stored_format):
        if migration.export:
            migration.export(record)

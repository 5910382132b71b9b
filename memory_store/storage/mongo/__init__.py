"""What MongoDB holds: every message, and the records of sessions and users. Only this package uses motor."""

"""Rules about finding old messages. Modules that need numpy are imported at the first query."""

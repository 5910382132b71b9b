"""Models that turn text into vectors, for searching by meaning."""

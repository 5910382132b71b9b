"""The worker: it claims due sessions, and runs archiving, compaction and indexing as arq jobs."""

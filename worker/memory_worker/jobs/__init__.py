"""The worker: it claims due sessions, archives them, and has arq run the slow and the periodic jobs."""

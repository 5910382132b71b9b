"""The work that a worker does: archiving, compacting, indexing, profiling and sweeping."""

"""Rules about long-term records: their notes, how changes merge, and how they read. No I/O."""

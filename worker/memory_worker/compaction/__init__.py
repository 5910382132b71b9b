"""Rules about folding messages into notes: what to fold, which values to keep, and how changes merge."""

"""`memory-store demo`: a conversation replayed through servers and workers that last as long as it does."""

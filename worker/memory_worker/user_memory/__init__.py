"""A user's memory, as workers keep it: reading sessions for it, its account, and forgetting."""

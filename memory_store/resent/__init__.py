"""Following a conversation that an app sends again with every turn."""

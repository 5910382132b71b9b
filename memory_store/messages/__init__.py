"""Rules about single messages: how they are stored, what they cost and how they are shortened."""

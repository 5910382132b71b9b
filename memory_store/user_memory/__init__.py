"""A user's notes in the stores: adding and removing them, and bringing them to the user's sessions."""

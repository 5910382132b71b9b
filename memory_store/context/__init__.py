"""Rules about a context: the window, what stands ahead of it, and how both fit the budget. No I/O."""

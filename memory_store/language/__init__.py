"""What code can tell from text: terms, dates and secrets. No I/O."""

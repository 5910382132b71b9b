"""What Redis holds: unarchived messages, each live session's prebuilt context, and due work."""

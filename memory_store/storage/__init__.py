"""What the two stores hold, and the calls that read and write it."""

"""The tools with which an agent searches its memory and keeps notes."""

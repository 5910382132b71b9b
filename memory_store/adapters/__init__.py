"""Conversions between OpenAI chat messages and other formats."""

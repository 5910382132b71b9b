"""Erasing messages, sessions, users and namespaces: first a journal entry, then every copy."""

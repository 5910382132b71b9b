"""How costs grow when a session, a user or a tenant is ten times the size."""

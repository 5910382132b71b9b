"""A worker process: its leases, its arq loop, its health, metrics and logs."""

"""A worker process: its leases, its arq loop, its health, metrics and logs. It imports none of the jobs."""

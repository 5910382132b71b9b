"""What the HTTP server costs: its CPU beside a bare FastAPI route, and its memory under load."""

"""Speed, beside a bare Redis GET and the peers."""

-- Record that a worker is alive, and return the workers that have been silent for too long.
-- KEYS: workers. ARGV: the worker, milliseconds of silence.
local now = milliseconds()
redis.call('ZADD', KEYS[1], now, ARGV[1])
return redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[2])

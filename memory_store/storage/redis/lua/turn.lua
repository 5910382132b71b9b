-- Take a duty for a while, unless another worker has it. A script, so that it works in a full Redis.
-- KEYS: the turn. ARGV: the worker, milliseconds.
return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2])

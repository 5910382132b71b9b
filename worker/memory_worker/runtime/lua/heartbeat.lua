-- Record that a worker is alive, and return the workers that have been silent for `args.silence` milliseconds.
local workers, now = take_key(), milliseconds()
redis.call('ZADD', workers, now, args.worker)
return redis.call('ZRANGEBYSCORE', workers, '-inf', now - args.silence)

-- End the claims that this token still holds. An outcome's `delay` is the milliseconds until its session is
-- due again, or -1 if its work is done. One that was woken meanwhile is due in `args.woken_delay`.
local queue, now = take_queue(), milliseconds()
for _, outcome in ipairs(args.outcomes) do
  local key, delay = outcome.key, outcome.delay
  if redis.call('HGET', queue.claims, key) == args.token then
    redis.call('HDEL', queue.claims, key)
    if outcome.failure == '' then redis.call('HDEL', queue.failures, key) else redis.call('HSET', queue.failures, key, outcome.failure) end
    if redis.call('SREM', queue.woken, key) == 1 and delay < 0 then delay = args.woken_delay end
    if delay < 0 then redis.call('ZREM', queue.due, key) else redis.call('ZADD', queue.due, now + delay, key) end
  end
end

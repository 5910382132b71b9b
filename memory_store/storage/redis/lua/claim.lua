-- Take due sessions, oldest first, by moving their time to the end of a lease.
-- KEYS: due, woken and claims, for each queue. ARGV: token, lease in milliseconds, how many from each queue.
local now, taken = milliseconds(), {}
for index = 1, #KEYS / 3 do
  local at = index * 3 - 2
  taken[index] = redis.call('ZRANGEBYSCORE', KEYS[at], '-inf', now, 'LIMIT', 0, ARGV[index + 2])
  for _, member in ipairs(taken[index]) do
    redis.call('ZADD', KEYS[at], now + ARGV[2], member)
    redis.call('SREM', KEYS[at + 1], member)
    redis.call('HSET', KEYS[at + 2], member, ARGV[1])
  end
end
return taken

-- How much work waits, and who is there to do it. The cost doesn't grow with the number of sessions.
-- KEYS: backlog, workers; then due, woken, claims and failures, for each queue.
-- ARGV: milliseconds of silence after which a worker is dead, how many failures to sample.
local now, queues = milliseconds(), {}
for at = 3, #KEYS, 4 do
  local first = redis.call('ZRANGE', KEYS[at], 0, 0, 'WITHSCORES')[2] or now
  queues[#queues + 1] = {
    redis.call('ZCOUNT', KEYS[at], '-inf', now), math.max(now - first, 0), redis.call('HLEN', KEYS[at + 2]),
    redis.call('HLEN', KEYS[at + 3]), redis.call('HRANDFIELD', KEYS[at + 3], ARGV[2], 'WITHVALUES'),
  }
end
local workers = redis.call('ZRANGEBYSCORE', KEYS[2], now - ARGV[1], '+inf')
return {redis.call('HMGET', KEYS[1], 'messages', 'bytes'), workers, queues}

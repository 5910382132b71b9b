-- End the claims that this token still holds.
-- KEYS: due, woken, claims, failures.
-- ARGV: token; as JSON, for each session, [session, milliseconds until it is due again or -1, failure];
-- and the milliseconds until a session that was woken meanwhile is due.
local now = milliseconds()
for _, outcome in ipairs(cjson.decode(ARGV[2])) do
  local member, delay, failure = unpack(outcome)
  if redis.call('HGET', KEYS[3], member) == ARGV[1] then
    redis.call('HDEL', KEYS[3], member)
    if failure == '' then redis.call('HDEL', KEYS[4], member) else redis.call('HSET', KEYS[4], member, failure) end
    if redis.call('SREM', KEYS[2], member) == 1 and delay < 0 then delay = tonumber(ARGV[3]) end
    if delay < 0 then redis.call('ZREM', KEYS[1], member) else redis.call('ZADD', KEYS[1], now + delay, member) end
  end
end

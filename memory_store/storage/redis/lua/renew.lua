-- Extend the leases that this token still holds, and return how many those are.
-- KEYS: due, claims. ARGV: token, lease in milliseconds, then the sessions.
local at, held = milliseconds() + ARGV[2], 0
for index = 3, #ARGV do
  if redis.call('HGET', KEYS[2], ARGV[index]) == ARGV[1] then
    redis.call('ZADD', KEYS[1], at, ARGV[index])
    held = held + 1
  end
end
return held

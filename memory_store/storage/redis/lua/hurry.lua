-- Make a session's waiting work due now, unless it is claimed or backing off. Returns whether it has work.
-- KEYS: due, woken, claims and failures, for each queue. ARGV: the session.
local waiting = 0
for at = 1, #KEYS, 4 do
  if redis.call('ZSCORE', KEYS[at], ARGV[1]) then
    waiting = 1
    if redis.call('HEXISTS', KEYS[at + 2], ARGV[1]) + redis.call('HEXISTS', KEYS[at + 3], ARGV[1]) == 0 then
      redis.call('ZADD', KEYS[at], 'LT', milliseconds(), ARGV[1])
    end
  end
end
return waiting

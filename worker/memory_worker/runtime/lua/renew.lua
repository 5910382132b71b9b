-- Extend the leases that this token still holds, and return how many those are.
local queue, at, held = take_queue(), milliseconds() + args.lease, 0
for _, key in ipairs(args.sessions) do
  if redis.call('HGET', queue.claims, key) == args.token then
    redis.call('ZADD', queue.due, at, key)
    held = held + 1
  end
end
return held

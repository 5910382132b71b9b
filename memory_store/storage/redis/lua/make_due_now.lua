-- Make a session's waiting work due now, unless it is claimed or backing off. Returns whether it has work.
local waiting = 0
for _ = 1, args.queues do
  local queue = take_queue()
  if redis.call('ZSCORE', queue.due, args.key) then
    waiting = 1
    if redis.call('HEXISTS', queue.claims, args.key) + redis.call('HEXISTS', queue.failures, args.key) == 0 then
      redis.call('ZADD', queue.due, 'LT', milliseconds(), args.key)
    end
  end
end
return waiting

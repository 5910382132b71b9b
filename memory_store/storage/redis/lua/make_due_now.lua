-- Make a session's waiting work due now, unless it is claimed, in line or backing off. Returns whether it has work.
local waiting = 0
for _ = 1, args.queues do
  local queue = take_queue()
  local due = redis.call('ZSCORE', queue.due, args.key)
  if due then
    waiting = 1
    local held = redis.call('HEXISTS', queue.claims, args.key) + redis.call('HEXISTS', queue.failures, args.key)
    if held == 0 and tonumber(due) < IN_LINE then
      redis.call('ZADD', queue.due, 'LT', milliseconds(), args.key)
    end
  end
end
return waiting

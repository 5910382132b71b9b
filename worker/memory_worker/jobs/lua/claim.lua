-- Take due sessions from each queue, oldest first, by moving their time to the end of a lease.
local backlog, now, taken = take_backlog(), milliseconds(), {}
for index, wanted in ipairs(args.queues) do
  local queue = take_queue()
  taken[index] = redis.call('ZRANGEBYSCORE', queue.due, '-inf', now, 'LIMIT', 0, wanted.count)
  for _, key in ipairs(taken[index]) do
    redis.call('ZADD', queue.due, now + args.lease, key)
    local abandoned = redis.call('HSET', queue.claims, key, args.token) == 0
    local woken = redis.call('SREM', queue.woken, key) == 1
    -- An older worker that died or failed at it has cleared the mark without listing the session.
    if wanted.name == 'archive' and (woken or abandoned or redis.call('HEXISTS', queue.failures, key) == 1) then
      list_woken(backlog, key)
    end
  end
end
return taken

-- How much work waits in a shard, and who is there to do it. The cost doesn't grow with the number of sessions.
local backlog, workers, now, loads = take_backlog(), take_key(), milliseconds(), {}
for index = 1, args.queues do
  local queue = take_queue()
  local first = math.min(
    now, redis.call('ZRANGE', queue.due, 0, 0, 'WITHSCORES')[2] or now,
    (redis.call('ZRANGEBYSCORE', queue.due, IN_LINE, '+inf', 'LIMIT', 0, 1, 'WITHSCORES')[2] or math.huge) - IN_LINE
  )
  loads[index] = {
    redis.call('ZCOUNT', queue.due, '-inf', now) + redis.call('ZCOUNT', queue.due, IN_LINE, '+inf'),
    now - first, redis.call('HLEN', queue.claims),
    redis.call('HLEN', queue.failures), redis.call('HRANDFIELD', queue.failures, args.sample, 'WITHVALUES'),
  }
end
local alive = redis.call('ZRANGEBYSCORE', workers, now - args.silence, '+inf')
return {redis.call('HMGET', backlog.totals, 'messages', 'bytes'), alive, loads}

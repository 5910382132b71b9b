-- List sessions that are being deleted, for `args.duration` milliseconds: see `is_late_reply` in append.lua.
local closed, now = take_key(), milliseconds()
redis.call('ZREMRANGEBYSCORE', closed, '-inf', now)
local ends = decimal(now + args.duration)
for _, key in ipairs(args.sessions) do
  for _, shape in ipairs(args.shapes) do redis.call('ZADD', closed, ends, shape .. ':' .. key) end
end
redis.call('PEXPIREAT', closed, ends)

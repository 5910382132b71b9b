-- Give a namespace its limit and this shard's share of it, or with a limit of 0 lift it. With `args.seen`, do so
-- only if it still has that limit: a sweep must not undo a change that was made after it read MongoDB.
local limits, quota = take_key(), open_quota(args.namespace, args.limit)
local before = tonumber(redis.call('HGET', limits, args.namespace) or 0)
if before == args.limit or (args.seen and args.seen ~= before) then return end
if args.limit == 0 then
  redis.call('UNLINK', quota.sizes, quota.idle)
  redis.call('HDEL', limits, args.namespace)
else
  redis.call('HSET', limits, args.namespace, decimal(args.limit))
  redis.call('HSET', quota.sizes, 'share', decimal(args.share))
  redis.call('HDEL', quota.sizes, 'complete')
end

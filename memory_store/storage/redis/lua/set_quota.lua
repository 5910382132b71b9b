-- Give a namespace its limit and this shard's share of it, or with a limit of 0 lift it. With `args.seen`, do so
-- only if it still has that limit: a sweep must not undo a change that was made after it read MongoDB.
local quotas = take_key()
local limit = tonumber(redis.call('HGET', quotas, args.name) or 0)
if limit == args.limit or (args.seen and args.seen ~= limit) then return end
if args.limit == 0 then
  local quota = find_quota(args.name)
  redis.call('UNLINK', quota.sizes, quota.idle)
  redis.call('HDEL', quotas, args.name)
else
  redis.call('HSET', quotas, args.name, decimal(args.limit))
  local quota = find_quota(args.name)
  redis.call('HSET', quota.sizes, 'share', decimal(args.share))
  redis.call('HDEL', quota.sizes, 'complete')
end

-- Have a namespace drop sessions down to `args.most` bytes, or set the fields in `args.set`, unless its limit has
-- changed. Returns the bytes that it holds in this shard, and how many of its sessions here are archived.
local quota = quota_of(args.namespace)
if not quota or quota.limit ~= args.limit then return {0, 0} end
for field, value in pairs(args.set or {}) do redis.call('HSET', quota.sizes, field, decimal(value)) end
return {quota.shrink(args.most or math.huge), redis.call('ZCARD', quota.idle)}

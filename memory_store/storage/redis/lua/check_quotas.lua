-- Correct the counts of a few sessions of a few namespaces. Returns each namespace that has a limit, with
-- that limit and whether all of its sessions have been counted.
local limits, found = take_key(), {}
for _, namespace in ipairs(redis.call('HRANDFIELD', limits, args.namespaces)) do
  local quota = quota_of(namespace)
  for _, field in ipairs(redis.call('HRANDFIELD', quota.sizes, args.sessions)) do
    if #field == 32 then quota.recount(field) end -- the others are no session's key
  end
  -- Sessions expire in about this order.
  for _, key in ipairs(redis.call('ZRANGE', quota.idle, 0, args.sessions)) do
    if quota.recount(key) then break end
  end
end
for _, namespace in ipairs(redis.call('HKEYS', limits)) do
  local quota = quota_of(namespace)
  found[#found + 1] = {namespace, quota.limit, redis.call('HEXISTS', quota.sizes, 'complete')}
end
return found

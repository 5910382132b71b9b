-- Correct the counts of a few sessions of a few namespaces. Returns the name and the limit of each namespace that
-- has one, and whether all of its sessions have been counted.
local quotas, found = take_key(), {}
for _, name in ipairs(redis.call('HRANDFIELD', quotas, args.namespaces)) do
  local quota = find_quota(name)
  for _, field in ipairs(redis.call('HRANDFIELD', quota.sizes, args.sessions)) do
    if #field == 32 then recount(quota, field) end -- the others are no session's key
  end
  -- Sessions expire in about this order.
  for _, key in ipairs(redis.call('ZRANGE', quota.idle, 0, args.sessions)) do
    if recount(quota, key) then break end
  end
end
for _, name in ipairs(redis.call('HKEYS', quotas)) do
  local quota = find_quota(name)
  found[#found + 1] = {name, quota.limit, redis.call('HEXISTS', quota.sizes, 'complete')}
end
return found

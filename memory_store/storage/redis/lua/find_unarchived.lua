-- Return the keys of a namespace's or an owner's unarchived sessions.
-- Returns false if the list may still lack sessions of an older release: see `migrate_backlog`.
local backlog, archive, listed = take_backlog(), take_queue(), take_key()
if redis.call('EXISTS', listed) == 0 and redis.call('EXISTS', archive.due) == 1 then return false end

local start, found = listing_prefix(args.namespace, args.owner ~= '' and args.owner), {}
for _, entry in ipairs(redis.call('ZRANGEBYLEX', backlog.sessions, '[' .. start, '(' .. start .. '~')) do
  local key = string.sub(entry, 41)
  -- An unarchived session is always due for archiving, so an entry without that is stale.
  if redis.call('ZSCORE', archive.due, key) then found[#found + 1] = key else redis.call('ZREM', backlog.sessions, entry) end
end
return found

-- Return the next cursor, and once that is 0, the keys of a namespace's or an owner's unarchived sessions.
-- Each call first lists a page of the sessions that older clients appended to: see `list_woken`.
local backlog, archive = take_backlog(), take_queue()
local cursor, woken = unpack(redis.call('SSCAN', archive.woken, args.cursor, 'COUNT', 500))
for _, key in ipairs(woken) do
  list_woken(backlog, key)
  if redis.call('HEXISTS', archive.claims, key) == 0 then redis.call('SREM', archive.woken, key) end
end
if cursor ~= '0' then return {cursor, {}} end

local start, found = listing_prefix(args.namespace, args.owner ~= '' and args.owner), {}
for _, entry in ipairs(redis.call('ZRANGEBYLEX', backlog.sessions, '[' .. start, '(' .. start .. '~')) do
  local key = string.sub(entry, 41)
  if redis.call('ZSCORE', archive.due, key) then
    found[#found + 1] = key
  else -- an older release archived or deleted it, and left the entry
    redis.call('ZREM', backlog.sessions, entry)
  end
end
return {cursor, found}

-- A session's `recent` also lists the keyed messages that `delete_messages` has erased, under a score that never
-- ages out. So a retry can't show them again after Redis has forgotten its idempotency key.

-- The indexes of an append's messages that are on that list.
local function deleted_among(session, state, batch_id, count)
  local found = {}
  if state.version > 0 and state.listed_version == state.version then
    for index = 0, count - 1 do
      if redis.call('ZSCORE', session.recent, string.format('%s%03x', batch_id, index)) then found[#found + 1] = index end
    end
  end
  return found
end

-- Replace the list. Returns false instead if one of the messages was appended again after the stamp `since`.
local function list_deleted(session, ids, since)
  local batch_ids, place = {}, -1
  for _, id in ipairs(ids) do batch_ids[string.sub(id, 1, -4)] = true end
  while #ids > 0 do
    local raw = redis.call('LINDEX', session.pending, place)
    if not raw or string.sub(raw, 1, 16) <= since then break end
    if batch_ids[string.match(raw, '"(%x+)"')] then return false end
    place = place - 1
  end
  if type(redis.pcall('ZREMRANGEBYSCORE', session.recent, -1, -1)) == 'table' then redis.call('DEL', session.recent) end
  for _, id in ipairs(ids) do redis.call('ZADD', session.recent, -1, id) end
  return true
end

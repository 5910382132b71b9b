-- Remove deleted sessions without reading them, with their places in the backlog and in every queue.
-- Returns those that stay: they were used again after the stamp `deleted`, or are of a newer format.
local backlog, queues, kept = take_backlog(), {}, {}
for index = 1, args.queues do queues[index] = {take_queue(), take_key()} end

local function dequeue(key, state)
  for _, pair in ipairs(queues) do
    local queue, lines = unpack(pair)
    local at = tonumber(redis.call('ZSCORE', queue.due, key) or 0) - IN_LINE
    -- An entry that this misses is dropped at its turn: see claim.lua.
    if at >= 0 then redis.call('ZREM', lines, listing_prefix(tostring(state and state.namespace)) .. stamp(at) .. key) end
    redis.call('ZREM', queue.due, key)
    redis.call('SREM', queue.woken, key)
    redis.call('HDEL', queue.claims, key)
    redis.call('HDEL', queue.failures, key)
  end
end

local function discard(key, session, state)
  local messages, bytes = 0, 0
  for _, raw in ipairs(redis.pcall('LRANGE', session.pending, 0, -1)) do
    local _, count, _, hash = read_batch(raw)
    messages, bytes = messages + (count or 1), bytes + #raw
    -- The name of an idempotency key is known only here: see `idempotency` in keys.py.
    if type(hash) == 'string' then redis.call('DEL', (string.gsub(session.state, 'state$', 'once:' .. hash))) end
  end
  if state then
    messages, bytes, state.oldest = state.last - state.archived, state.bytes, ''
    update_listing(backlog, key, state, '')
    list_under_user(session, state, nil)
    if state.unsaved then redis.call('ZREM', unsaved_entry(state, key)) end
    local quota = quota_of(state.namespace)
    if quota then quota.charge(session, nil) end
  elseif redis.call('EXISTS', session.state, session.pending) > 0 then
    unlist(backlog, key)
  end
  if messages > 0 then count_backlog(backlog, -messages, -bytes) end
  for _, name in pairs(session) do redis.call('DEL', name) end
end

local function stays(session, state, gone)
  if state then return state.format > FORMAT or state.life >= gone.generation or state.active > gone.deleted end
  -- Later appends count even if their state is lost: see recover.lua.
  local newest = redis.pcall('LINDEX', session.pending, -1)
  return type(newest) == 'string' and (tonumber(string.sub(newest, 1, 16)) or 0) > tonumber(gone.deleted)
end

for _, gone in ipairs(args.sessions) do
  local session = take_session()
  local state = read_state(session.state)
  if not args.damaged and stays(session, state, gone) then
    kept[#kept + 1] = gone.key
  else
    dequeue(gone.key, state)
    discard(gone.key, session, state)
  end
end
return kept

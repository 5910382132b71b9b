-- Remove a session from the list of unarchived ones when its state no longer says where it is listed.
local function unlist(backlog, key)
  local cursor = '0'
  repeat
    local page = redis.call('ZSCAN', backlog.sessions, cursor, 'MATCH', '*' .. key, 'COUNT', 1000)
    for index = 1, #page[2], 2 do redis.call('ZREM', backlog.sessions, page[2][index]) end
    cursor = page[1]
  until cursor == '0'
end

-- The user id, number of messages, agent id and idempotency hash of a pending append (see batch.py), or nil if
-- it is damaged.
local function read_batch(raw)
  local parsed, batch = pcall(cjson.decode, string.sub(raw, 17))
  if parsed and type(batch) == 'table' and type(batch[3]) == 'string' and type(batch[9]) == 'table' then
    -- An append that has not been migrated has its agent inside an object, or has none.
    local agent = type(batch[10]) == 'table' and batch[10].agent or batch[10]
    return batch[3], #batch[9], type(agent) == 'string' and agent or '', batch[5]
  end
end

-- A state for a session that has none that can be read. It is unverified, so the next read or worker rebuilds
-- the session from MongoDB. Appends that a lost state left behind are counted again, and so are kept.
local function start_state(session, backlog, now)
  local state = new_state(args.namespace, args.id, args.encoding, stamp(now))
  state.agent = ''
  if redis.call('EXISTS', session.state, session.pending) == 0 then return state end
  for _, raw in ipairs(redis.call('LRANGE', session.pending, 0, -1)) do
    local user, count, agent = read_batch(raw)
    if not user then error('DAMAGED: an unarchived append is not readable') end
    state.last, state.bytes, state.active = state.last + count, state.bytes + #raw, string.sub(raw, 1, 16)
    claim(state, user, agent)
  end
  redis.call('DEL', session.header, session.window)
  if state.last > 0 then
    state.oldest = oldest_stamp(session)
    state.born = state.oldest
    -- Values that no step in flight can have seen, so that its compare-and-set fails.
    state.build, state.numbering = math.floor(now / 1000), math.floor(now / 1000)
    unlist(backlog, args.key)
    update_listing(backlog, args.key, state, '')
  end
  save(session, state)
  return state
end

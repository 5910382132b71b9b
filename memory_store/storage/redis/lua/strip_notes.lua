-- Empty the rendered notes of those sessions that were built before the user's last removal. No read shows them,
-- so this only takes the text out of Redis. The sessions leave the user's list until they are rebuilt.
local stamps = read_stamps(args.user)

local function strip(session)
  local parsed, header = pcall(cjson.decode, redis.pcall('GET', session.header))
  if not (parsed and type(header) == 'table' and #header >= 7) then return redis.call('DEL', session.header) end
  header[3], header[4], header[5] = '', 0, {} -- the fields of `RenderedNotes`: see header.py
  redis.call('SET', session.header, cjson.encode(header), 'KEEPTTL')
end

for _ = 1, args.sessions do
  local session = take_session()
  local state = read_state(session.state)
  if not state then
    redis.call('DEL', session.header)
    list_under_user(session, {user = args.user, seen = true}, nil)
  elseif state.format == FORMAT and state.user == args.user and state.seen then
    if not (stamps and state.seen[1] == stamps.removed) then
      strip(session)
      list_under_user(session, state, nil)
      state.seen = nil
      save_keeping_expiry(session, state)
      local quota = quota_of(state.namespace)
      if quota then quota.charge(session, state) end
    end
  end
end

-- Remove a damaged session that is being deleted, and take its appends out of the backlog.
local session, backlog = take_session(), take_backlog()
local state, messages, bytes = read_state(session.state), 0, 0
for _, raw in ipairs(redis.pcall('LRANGE', session.pending, 0, -1)) do
  local _, count, _, hash = read_batch(raw)
  messages, bytes = messages + (count or 1), bytes + #raw
  -- The name of an idempotency key is known only here: see `idempotency` in keys.py.
  if type(hash) == 'string' then redis.call('DEL', (string.gsub(session.state, 'state$', 'once:' .. hash))) end
end
if state then messages, bytes = state.last - state.archived, state.bytes end
if messages > 0 then count_backlog(backlog, -messages, -bytes) end
unlist(backlog, args.key)
for _, key in pairs(session) do redis.call('DEL', key) end

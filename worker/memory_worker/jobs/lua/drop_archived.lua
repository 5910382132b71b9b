-- Remove archived sessions from Redis, as their expiry would, and return how many went.
-- A session stays if it has been used since its stamp in `args.last_used`, or if it is being erased.
local now, dropped = microseconds(), 0
for _, last_used in ipairs(args.last_used) do
  local session = take_session()
  local state = read_state(session.state)
  local is_idle = state and state.format == FORMAT and state.active <= last_used and state.born <= last_used
    and now - last_used >= args.least_idle
  if is_idle and state.oldest == '' and state.fenced < now / 1000 then
    redis.call('DEL', session.state, session.header, session.window, session.recent)
    local quota = quota_of(state.namespace)
    if quota then quota.charge(session, nil) end
    dropped = dropped + 1
  end
end
return dropped

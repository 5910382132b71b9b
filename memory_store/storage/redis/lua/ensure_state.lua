-- Return the session's state, first making one if there is none, and let the caller claim it.
-- An erasure removes or rebuilds that state, which stops a rebuild that read MongoDB before the erasure.
local session, backlog = take_session(), take_backlog()
local state, raw = read_state(session.state)
if state and state.format > FORMAT then return raw end
state = state or start_state(session, backlog, microseconds())
claim(state, args.user, args.agent)
update_listing(backlog, args.key, state, '')
if raw then return save_keeping_expiry(session, state) end
return save(session, state, state.oldest == '' and milliseconds() + args.ttl)

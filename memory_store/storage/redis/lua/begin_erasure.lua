-- Refuse appends with `if_version` for `args.duration` milliseconds, or until the new version arrives.
-- Returns a stamp that all later appends exceed, and the stamp of the last append.
local session = take_session()
local state, now = read_state(session.state), microseconds()
if not state then return {stamp(now), stamp(0)} end
state.fenced = math.floor(now / 1000) + args.duration
save_keeping_expiry(session, state)
return {stamp(math.max(now, state.active)), state.active}

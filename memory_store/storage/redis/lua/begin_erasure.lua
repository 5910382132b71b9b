-- Refuse appends with `if_version` for `args.duration` milliseconds, or until the new version arrives.
-- Returns for each session a stamp that all later appends exceed, and the stamp of the last append.
local now, stamps = microseconds(), {}
for index = 1, args.sessions do
  local session = take_session()
  local state = read_state(session.state)
  stamps[index] = {stamp(now), stamp(0)}
  if state then
    state.fenced = math.floor(now / 1000) + args.duration
    save_keeping_expiry(session, state)
    stamps[index] = {stamp(math.max(now, state.active)), state.active}
  end
end
return stamps

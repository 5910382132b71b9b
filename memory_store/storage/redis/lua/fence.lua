-- Begin an erasure: appends with `if_version` fail from now on, and all later appends get later stamps
-- than the one returned. Also returns the stamp of the last append.
-- KEYS: state. ARGV: milliseconds until the fence lifts by itself.
local state, now = read_state(KEYS[1]), microseconds()
if not state then return {stamp(now), stamp(0)} end
state.fenced = math.floor(now / 1000) + ARGV[1]
save_in_place(state, KEYS[1])
return {stamp(math.max(now, state.active)), state.active}

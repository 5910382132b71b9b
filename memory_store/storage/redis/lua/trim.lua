-- Replace the window's lines up to a seq with the fewer that follow `args`, unless a rebuild or trim came first.
local session, lines = take_session(), ARGV[2]
local state = read_state(session.state)
if not matches(state, args.expect) then return end
splice(session, state, lines, args.cut, args.upto, 0)
state.trim_at = args.trim_at
save_keeping_expiry(session, state)
local quota = quota_of(state.namespace)
if quota then quota.charge(session, state) end

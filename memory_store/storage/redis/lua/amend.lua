-- Set fields of a state, if it is as expected.
local session, backlog = take_session(), take_backlog()
local state = read_state(session.state)
if not matches(state, args.expect) then return end
local former_owner = state.owner
for name, value in pairs(args.set) do state[name] = value end
update_listing(backlog, args.key, state, former_owner)
save_keeping_expiry(session, state)
-- The rebuild that found another owner had made stamps for the former one, who may have no session at all.
if former_owner ~= state.owner and type(state.user) == 'string' then
  local stamps, sessions = user_keys(state.user)
  if redis.call('EXISTS', sessions) == 0 then redis.call('DEL', stamps) end
end

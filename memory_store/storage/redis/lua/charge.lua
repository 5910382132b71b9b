-- Count these sessions, as far as their namespaces have a limit.
for _, key in ipairs(args.sessions) do
  local session = session_named(key)
  local state = read_state(session.state)
  if state and state.format <= FORMAT then charge(quota_of(state), session, state) end
end

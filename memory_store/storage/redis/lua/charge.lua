-- Count these sessions, as far as their namespaces have a limit.
for _, key in ipairs(args.sessions) do
  local state = decode_state(state_key(key))
  local quota = state and quota_of(tostring(state.namespace))
  if quota then quota.recount(key) end
end

-- Return the session's state, first making an empty one if there is none. An erasure removes or
-- rebuilds it, which stops a publish that read MongoDB before the erasure.
-- KEYS: state. ARGV: namespace, id, encoding, the user who claims it, milliseconds to keep a new one.
local state = read_state(KEYS[1])
if not state then
  state = new_state(ARGV[1], ARGV[2], ARGV[3], microseconds())
  state.owner = ARGV[4]
  return save(state, milliseconds() + ARGV[5], KEYS[1])
end
if state.owner == '' then state.owner = ARGV[4] end
return save_in_place(state, KEYS[1])

-- Replace the window's lines up to a seq with fewer, unless a publish or a later trim came first.
-- KEYS: state, window. ARGV: expected fields as JSON, the seq, the new cut, the next trim point, the lines.
local state = read_state(KEYS[1])
if not matches(state, cjson.decode(ARGV[1])) then return end
splice(KEYS[2], state, ARGV[5], tonumber(ARGV[3]), tonumber(ARGV[2]), 0)
state.trim_at = tonumber(ARGV[4])
save_in_place(state, KEYS[1])

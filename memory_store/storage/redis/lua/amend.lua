-- Set fields of a state, if it is as expected.
-- KEYS: state. ARGV: expected fields and new fields, as JSON.
local state = read_state(KEYS[1])
if not matches(state, cjson.decode(ARGV[1])) then return end
for name, value in pairs(cjson.decode(ARGV[2])) do state[name] = value end
save_in_place(state, KEYS[1])

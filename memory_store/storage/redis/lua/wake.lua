-- Mark sessions as due.
-- KEYS: due, woken. ARGV: milliseconds from now, then the sessions.
local at = milliseconds() + ARGV[1]
for index = 2, #ARGV do wake(KEYS[1], KEYS[2], ARGV[index], at) end

-- Replace a state of an older format and its window, unless the state has changed since it was read.
-- The state as it was read follows `args`, then the new state and the new window.
local session, backlog = take_session(), take_backlog()
local seen, raw, window = ARGV[2], ARGV[3], ARGV[4]
if redis.call('GET', session.state) ~= seen then return 0 end
redis.call('SET', session.state, raw, 'KEEPTTL')
redis.call('SET', session.window, window)
local expires = redis.call('PEXPIRETIME', session.state)
if expires > 0 then redis.call('PEXPIREAT', session.window, string.format('%d', expires)) end
local state = read_state(session.state)
if state then update_listing(backlog, args.key, state, state.owner) end
return 1

-- Replace the frame and the window with ones built from MongoDB, keeping appends that came meanwhile.
-- KEYS: state, frame, window, pending, recent, backlog, due, woken; then idempotency keys to free.
-- ARGV: the plan as JSON (see `Publication`), the frame, the lines; then the batches that replace the oldest.
local plan, state = cjson.decode(ARGV[1]), read_state(KEYS[1])
if not matches(state, plan.expect) then return false end
local ttl = redis.call('PTTL', KEYS[1])

splice(KEYS[3], state, ARGV[3], plan.cut, plan.upto, plan.shift)
redis.call('SET', KEYS[2], ARGV[2])
for at = 9, #KEYS do redis.call('DEL', KEYS[at]) end
if plan.replaced > 0 then
  redis.call('LTRIM', KEYS[4], plan.replaced, -1)
  for at = #ARGV, 4, -1 do redis.call('LPUSH', KEYS[4], ARGV[at]) end
  count_backlog(KEYS[6], plan.messages, plan.bytes)
  state.bytes, state.oldest = state.bytes + plan.bytes, oldest_stamp(KEYS[4])
end
state.last = state.last + plan.shift

local followed = state.policy
if plan.set.version ~= state.version then state.fenced = 0 end
for name, value in pairs(plan.set) do state[name] = value end
if followed ~= plan.seen_policy and not state.fixed then state.policy, state.stale = followed, true end
if plan.drop and state.last == 0 then
  redis.call('DEL', KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5])
  return cjson.encode(state)
end

local now = milliseconds()
if plan.wake then wake(KEYS[7], KEYS[8], plan.key, now) end
if plan.wake or ttl < 0 then ttl = plan.ttl end
return save(state, state.oldest == '' and now + ttl, KEYS[1], KEYS[2], KEYS[3], KEYS[5])

-- Store one append, extend the window, and mark the session for archiving.
-- KEYS: state, frame, window, pending, recent, backlog, due, woken; then the idempotency key, if any.
-- ARGV: the request as a JSON array, the batch, and a line for each message.
local key, namespace, id, user, policy, encoding, trim_at, batch, nonce, if_version, tokens, rounds,
  max_messages, max_bytes, max_total = unpack(cjson.decode(ARGV[1]))
local now = microseconds()
local state = read_state(KEYS[1]) or new_state(namespace, id, encoding, now)
local count, bytes = #ARGV - 2, #ARGV[2] + 16

if state.format ~= 1 then return 'format ' .. state.format end
if user ~= '' and state.owner ~= '' and user ~= state.owner then
  return state.checked and 'forbidden' or 'unchecked owner'
end
if KEYS[9] then
  local first = redis.call('GET', KEYS[9])
  if first == batch .. nonce then return 'stored' end
  if first then return string.sub(first, 1, #batch) == batch and 'duplicate' or 'conflict' end
elseif redis.call('ZSCORE', KEYS[5], batch) then
  return 'stored'
end
if if_version >= 0 then
  if not state.checked then return 'unchecked version' end
  if if_version ~= state.version or state.fenced > now / 1000 then return 'version' end
end
if encoding ~= state.encoding then
  if state.last > 0 or state.fixed then return 'encoding ' .. state.encoding end
  state.encoding = encoding
end
if state.last - state.archived + count > max_messages or state.bytes + bytes > max_bytes then
  return 'session_full'
end
if (redis.call('HGET', KEYS[6], 'bytes') or 0) + bytes > max_total then return 'full' end

state.active = stamp(math.max(now, state.active + 1))
redis.call('RPUSH', KEYS[4], state.active .. ARGV[2])
if KEYS[9] then
  redis.call('SET', KEYS[9], batch .. nonce, 'EX', 25 * 3600)
else
  redis.call('ZADD', KEYS[5], math.floor(now / 1000), batch)
end
local lines = {}
for index = 1, count do
  lines[index] = string.format(',%d', state.last + index) .. ARGV[index + 2]
end
lines = table.concat(lines)
redis.call('APPEND', KEYS[3], lines)
count_backlog(KEYS[6], count, bytes)
wake(KEYS[7], KEYS[8], key, math.floor(now / 1000))

if state.tokens == 0 and state.build == 0 then state.trim_at = trim_at end
if policy ~= '' and policy ~= state.policy and not state.fixed then
  state.policy, state.stale = policy, state.build > 0 or state.last > 0
  state.trim_at = math.min(state.trim_at, trim_at)
end
if state.owner == '' then state.owner = user end
if state.oldest == '' then state.oldest = state.active end
state.last, state.bytes, state.size = state.last + count, state.bytes + bytes, state.size + #lines
state.tokens, state.rounds = state.tokens + tokens, state.rounds + rounds
save(state, nil, KEYS[1], KEYS[2], KEYS[3], KEYS[5])
return state.tokens > state.trim_at and 'trim' or 'stored'

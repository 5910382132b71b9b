-- Store one append, extend the window, and make the session due for archiving.
-- `args` is an `AppendRequest`, less the fields that have their defaults.
-- The batch follows, then a window line for each message.
local session, backlog, archive, idempotency_key = take_session(), take_backlog(), take_queue(), take_key()
local batch, first_line = ARGV[2], 3
local now = microseconds()
local state = read_state(session.state) or start_state(session, backlog, now)
local count, bytes = #ARGV - first_line + 1, #batch + 16

if state.format > FORMAT then return 'format ' .. state.format end
if state.format < FORMAT then return 'older' end
if args.user and state.owner ~= '' and args.user ~= state.owner then
  return state.checked and 'forbidden user' or 'unverified user'
end
if args.agent and state.agent ~= '' and args.agent ~= state.agent then
  return state.checked and 'forbidden agent' or 'unverified agent'
end
if idempotency_key then
  local first = redis.call('GET', idempotency_key)
  if first == args.batch .. args.nonce then return 'stored' end
  if first then return string.sub(first, 1, #args.batch) == args.batch and 'duplicate' or 'conflict' end
  local deleted = args.without_deleted and {} or deleted_among(session, state, args.batch, count)
  if #deleted > 0 then return #deleted == count and 'duplicate' or 'deleted ' .. table.concat(deleted, ' ') end
elseif redis.call('ZSCORE', session.recent, args.batch) then
  return 'stored'
end
if args.if_version then
  if not state.checked then return 'unverified version' end
  if args.if_version ~= state.version or state.fenced > now / 1000 then return 'version' end
end
if args.encoding ~= state.encoding then
  if state.last > 0 or state.fixed then return 'encoding ' .. state.encoding end
  state.encoding = args.encoding
end
if state.last - state.archived + count > args.max_messages or state.bytes + bytes > args.max_bytes then
  return 'session_full'
end
if (redis.call('HGET', backlog.totals, 'bytes') or 0) + bytes > args.max_total then return 'full' end

-- After a pause, `Policy.timestamps` marks a window line. Only the client can count its tokens, so it is told.
local said, last_said = args.said or now, state.said or state.active
if not args.marked and state.last > 0 and said - last_said >= args.pause then
  local policy = (state.fixed or args.policy == '') and state.policy or args.policy
  if policy ~= '' and cjson.decode(policy).timestamps then return 'pause ' .. last_said .. ' ' .. (args.said or stamp(now)) end
end
state.said = args.said

local lines = {}
for index = 1, count do
  lines[index] = string.format(',%d', state.last + index) .. ARGV[first_line + index - 1]
end
lines = table.concat(lines)
-- Appends can outrun the trims, and Redis refuses a string past its limit.
if state.size + #lines > args.max_window then return 'window_full' end

-- Redis undoes nothing when a script fails, so every refusal stands above this line.
state.active = stamp(math.max(now, state.active + 1))
redis.call('RPUSH', session.pending, state.active .. batch)
if idempotency_key then
  redis.call('SET', idempotency_key, args.batch .. args.nonce, 'EX', 25 * 3600)
else
  redis.call('ZADD', session.recent, math.floor(now / 1000), args.batch)
end
-- A damaged window must not stop the script halfway. Its size then differs from the state's, so it is rebuilt.
redis.pcall('APPEND', session.window, lines)
count_backlog(backlog, count, bytes)
wake(archive, args.key, math.floor(now / 1000))

if state.tokens == 0 and state.build == 0 then state.trim_at = args.trim_at end
if args.policy ~= '' and args.policy ~= state.policy and not state.fixed then
  -- As `with_sticky` in policy.py does, keep these two fields unless the new policy names them. It is done on
  -- the text, since cjson would round numbers and reorder fields.
  local policy = args.policy
  for _, pattern in ipairs({'"retention":[^,}]+', '"user_memory":[^,}]+'}) do
    local field = string.match(state.policy, pattern)
    if field and not string.find(policy, pattern) then
      policy = string.sub(policy, 1, -2) .. (policy == '{}' and '' or ',') .. field .. '}'
    end
  end
  if policy ~= state.policy then
    state.policy, state.stale = policy, state.build > 0 or state.last > 0
    state.trim_at = math.min(state.trim_at, args.trim_at)
  end
end
if args.requests then
  state.requests = args.requests
  state.from_transcript = (tonumber(state.from_transcript) or 0) + (args.from_transcript or 0)
end
local former_owner, was_archived = state.owner, state.oldest == ''
claim(state, args.user or '', args.agent or '')
if was_archived then state.oldest = state.active end
if was_archived or former_owner ~= state.owner then update_listing(backlog, args.key, state, former_owner) end
state.last, state.bytes, state.size = state.last + count, state.bytes + bytes, state.size + #lines
state.tokens, state.rounds = state.tokens + args.tokens, state.rounds + args.rounds
save(session, state)
return (state.tokens > state.trim_at or state.size > args.trim_bytes) and 'trim' or 'stored'

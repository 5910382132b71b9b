-- Store one append, extend the window, and make the session due for archiving.
-- `args` is an `AppendRequest`, less the fields that have their defaults. The batch follows, then a window line for
-- each message. Returns an `Answer`. Both types are in append.py.
local session, backlog, archive, idempotency_key = take_session(), take_backlog(), take_queue(), take_key()
local batch, first_line, closed = ARGV[2], 3, prefix .. 'closed'
local now = microseconds()
local state, _, tail = read_state(session.state, true)
state = state or start_state(session, backlog, now)
local count, bytes = #ARGV - first_line + 1, #batch + 16

local function answer(tag, first, second)
  return cjson.encode({tag, first, second})
end

if state.format ~= FORMAT then return answer('format', state.format) end
local is_verified, is_being_erased = state.checked, state.fenced > now / 1000
if args.user and state.owner ~= '' and args.user ~= state.owner then
  return answer(is_verified and 'refused' or 'unverified', 'user')
end
if args.agent and state.agent ~= '' and args.agent ~= state.agent then
  return answer(is_verified and 'refused' or 'unverified', 'agent')
end
if idempotency_key then
  local first = redis.call('GET', idempotency_key)
  if first == args.batch .. args.nonce then return answer('stored', state.active, false) end
  if first and string.sub(first, 1, #args.batch) == args.batch then return answer('duplicate') end
  if first then return answer('refused', 'key') end
  local deleted = args.without_deleted and {} or deleted_among(session, state, args.batch, count)
  if #deleted > 0 then return #deleted == count and answer('duplicate') or answer('deleted', deleted) end
elseif redis.call('ZSCORE', session.recent, args.batch) then
  return answer('stored', state.active, false)
end
-- A reply that was on its way while its session was deleted would start the session again, with no owner.
local is_late_reply = args.shape and (is_being_erased or (state.last == 0 and state.owner == ''))
  and tonumber(redis.call('ZSCORE', closed, args.shape .. ':' .. args.key) or 0) > now / 1000
if is_late_reply then return answer('refused', 'closed') end
if args.if_version then
  if not is_verified then return answer('unverified', 'version') end
  if args.if_version ~= state.version or is_being_erased then return answer('refused', 'version') end
  if args.if_last and args.if_last ~= state.last then return answer('refused', 'version') end
end
if args.encoding ~= state.encoding and (state.last > 0 or state.fixed) then return answer('encoding', state.encoding) end
if state.last - state.archived + count > args.max_messages or state.bytes + bytes > args.max_bytes then
  return answer('refused', 'session_full')
end
if (redis.call('HGET', backlog.totals, 'bytes') or 0) + bytes > args.max_total then return answer('refused', 'full') end

-- After a pause, `Policy.timestamps` marks a window line. Only the client can count its tokens, so it is told.
local said, last_said = args.said or now, state.said or state.active
if not args.marked and state.last > 0 and said - last_said >= args.pause then
  local policy = (state.fixed or args.policy == '') and state.policy or args.policy
  if policy ~= '' and cjson.decode(policy).timestamps then return answer('pause', last_said, args.said or stamp(now)) end
end

local lines = {}
for index = 1, count do
  lines[index] = string.format(',%d', state.last + index) .. ARGV[first_line + index - 1]
end
lines = table.concat(lines)
-- Appends can outrun the trims, and Redis refuses a string past its limit.
if state.size + #lines > args.max_window then return answer('refused', 'window_full') end
local quota = quota_of(state.namespace)
local lacking = quota and quota.lacking(args.key, state, bytes + #lines)
if lacking then return answer('over_quota', quota.limit, lacking) end

-- Redis undoes nothing when a script fails, so every refusal stands above this line.
local now_ms = decimal(now / 1000)
local pause = now - state.active
state.active = stamp(math.max(now, state.active + 1))
redis.call('RPUSH', session.pending, state.active .. batch)
if idempotency_key then
  redis.call('SET', idempotency_key, args.batch .. args.nonce, 'EX', decimal(25 * 3600))
else
  redis.call('ZADD', session.recent, now_ms, args.batch)
end
-- A damaged window must not stop the script halfway. Its size then differs from the state's, so it is rebuilt.
redis.pcall('APPEND', session.window, lines)
count_backlog(backlog, count, bytes)
wake(archive, args.key, now_ms)
if state.last == 0 or is_being_erased then redis.call('ZREM', closed, 'reply:' .. args.key, 'round:' .. args.key) end

-- Fields outside the state's head are set through this, since the tail must then be encoded anew.
local function set(name, value)
  if state[name] ~= value then state[name], tail = value, nil end
end

set('encoding', args.encoding)
set('said', args.said)
if state.tokens == 0 and state.build == 0 then set('trim_at', args.trim_at) end
if args.policy ~= '' and args.policy ~= state.policy and not state.fixed then
  -- As `with_sticky` in policy.py does, keep these two fields unless the new policy names them. It is done on
  -- the text, since cjson would round numbers and reorder fields.
  local policy, user_memory = args.policy, '"user_memory":[^,}]+'
  for _, pattern in ipairs({'"retention":[^,}]+', user_memory}) do
    local field = string.match(state.policy, pattern)
    if field and not string.find(policy, pattern) then
      policy = string.sub(policy, 1, -2) .. (policy == '{}' and '' or ',') .. field .. '}'
    end
  end
  if string.match(policy, user_memory) ~= string.match(state.policy, user_memory) then set('switched_at', state.active) end
  if policy ~= state.policy then
    set('policy', policy)
    set('stale', state.build > 0 or state.last > 0)
    set('trim_at', math.min(state.trim_at, args.trim_at))
  end
end
if args.calibration then set('calibration', args.calibration) end
if args.requests then
  set('requests', args.requests)
  set('from_transcript', (tonumber(state.from_transcript) or 0) + (args.from_transcript or 0))
end
local former_owner, former_agent, was_archived = state.owner, state.agent, state.oldest == ''
if state.last == 0 and state.unsaved then redis.call('ZREM', unsaved_entry(state, args.key)) end
claim(state, args.user or '', args.agent or '')
if former_owner ~= state.owner or former_agent ~= state.agent then tail = nil end
if args.user_key and not state.seen then set('user', args.user_key) end
local stamps = type(state.user) == 'string' and read_stamps(state.user)
if stamps then
  -- The next read can no longer tell that the session was idle: see `wants_newest_notes` in state.py.
  local has_news = state.seen and state.seen[3] ~= stamps.learned and not state.hides_user_notes
  if has_news and pause >= tonumber(stamps.idle) then set('adopted', false) end
  save_stamps(state.user, stamps, args.key, now)
end
if was_archived then state.oldest = state.active end
if was_archived or former_owner ~= state.owner then update_listing(backlog, args.key, state, former_owner) end
state.last, state.bytes, state.size = state.last + count, state.bytes + bytes, state.size + #lines
state.tokens, state.rounds = state.tokens + args.tokens, state.rounds + args.rounds
save(session, state, nil, tail)
return answer('stored', state.active, state.tokens > state.trim_at or state.size > args.trim_bytes)

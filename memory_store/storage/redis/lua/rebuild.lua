-- Replace the header and the window with ones built from MongoDB, keeping appends that came meanwhile.
-- `args` is a `Rebuild`. The header and the window's lines follow, then the batches that replace the oldest.
local session, backlog, archive = take_session(), take_backlog(), take_queue()
local header, lines, first_batch = ARGV[2], ARGV[3], 4
local state = read_state(session.state)
if not matches(state, args.expect) then return false end
local stamps = args.set.user ~= cjson.null and read_stamps(args.set.user)
if args.set.user ~= cjson.null and not (stamps and stamps.removed == args.set.seen[1]) then return false end
if args.set.listed_version and not list_deleted(session, args.deleted, args.seen_append) then return false end
local ttl, former_owner, appended_policy = redis.call('PTTL', session.state), state.owner, state.policy

splice(session, state, lines, args.cut, args.upto, args.shift)
redis.call('SET', session.header, header)
for idempotency_key in take_key do redis.call('DEL', idempotency_key) end
if args.replaced > 0 then
  redis.call('LTRIM', session.pending, args.replaced, -1)
  for index = #ARGV, first_batch, -1 do redis.call('LPUSH', session.pending, ARGV[index]) end
end
if args.replaced > 0 or args.messages ~= 0 then -- with none to replace, Redis has evicted the pending appends
  count_backlog(backlog, args.messages, args.bytes)
  state.bytes, state.oldest = state.bytes + args.bytes, oldest_stamp(session)
end
if args.said ~= '' and state.last == args.upto then state.said = args.said end
state.last = state.last + args.shift

if args.set.version ~= state.version then state.fenced = 0 end
if state.user ~= args.set.user or args.drop then list_under_user(session, state, nil) end
if state.unsaved then redis.call('ZREM', unsaved_entry(state, args.key)) end
for name, value in pairs(args.set) do
  if value == cjson.null then value = nil end
  state[name] = value
end
-- One that an append brought is newer than MongoDB's.
if (state.calibration or '') == args.seen_calibration then state.calibration = args.calibration end
-- An append brought another policy while this was being built.
if appended_policy ~= args.seen_policy and not state.fixed then state.policy, state.stale = appended_policy, true end
update_listing(backlog, args.key, state, former_owner)
local quota = quota_of(state.namespace)
if args.drop and state.last == 0 then
  for _, key in pairs(session) do redis.call('DEL', key) end
  if quota then quota.charge(session, nil) end
  return cjson.encode(state)
end

local now = milliseconds()
if stamps then save_stamps(state.user, stamps, args.key, now * 1000) end
if args.wake then wake(archive, args.key, now) end
if args.wake or ttl < 0 then ttl = args.ttl end
if state.oldest ~= '' then list_under_user(session, state, 'inf') end
if state.unsaved and state.last == 0 then
  local unsaved, entry = unsaved_entry(state, args.key)
  redis.call('ZREMRANGEBYSCORE', unsaved, '-inf', '(' .. decimal(now))
  redis.call('ZADD', unsaved, decimal(now + args.ttl), entry)
  redis.call('PEXPIRE', unsaved, decimal(args.ttl))
end
local raw = save(session, state, state.oldest == '' and now + ttl)
-- A read is never refused, but it too makes room at its own namespace's cost.
if quota then quota.shrink(quota.share(), args.key) end
return raw

-- Check a sample of the list of unarchived sessions. Remove the entries of sessions that are gone, and make the
-- others due. If the sample was the whole list, set the backlog's totals to what these sessions hold.
local backlog, archive, now = take_backlog(), take_queue(), milliseconds()
local is_whole = redis.call('ZCARD', backlog.sessions) <= args.sample
local messages, bytes = 0, 0
for _, entry in ipairs(redis.call('ZRANDMEMBER', backlog.sessions, args.sample)) do
  local key = string.sub(entry, 41) -- after the hashes of its namespace and its owner
  local state, pending = read_state(state_key(key)), string.gsub(state_key(key), 'state$', 'pending')
  if state and state.format > FORMAT then
    is_whole = false
  elseif state and state.oldest ~= '' then
    messages, bytes = messages + state.last - state.archived, bytes + state.bytes
    redis.call('ZADD', archive.due, 'NX', now, key)
  elseif redis.call('EXISTS', pending) == 1 then -- its state is lost, but its appends are kept: see recover.lua
    for _, raw in ipairs(redis.pcall('LRANGE', pending, 0, -1)) do
      messages, bytes = messages + (select(2, read_batch(raw)) or 1), bytes + #raw
    end
  else
    redis.call('ZREM', backlog.sessions, entry)
  end
end
if not is_whole then return end
if messages > 0 then
  redis.call('HSET', backlog.totals, 'messages', messages, 'bytes', bytes)
else
  redis.call('DEL', backlog.totals)
end

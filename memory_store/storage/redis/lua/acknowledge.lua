-- Drop appends that MongoDB has journaled. A session with none left begins to expire.
-- KEYS: backlog; then state, frame, window, pending and recent, for each session.
-- ARGV: for each session [born, numbering, archived, batches, messages, bytes], as JSON; milliseconds to live.
local now, done, all_messages, all_bytes = milliseconds(), {}, 0, 0
for index, ack in ipairs(cjson.decode(ARGV[1])) do
  local at = index * 5 - 3
  local state = read_state(KEYS[at])
  done[index] = 0
  if matches(state, {born = ack[1], numbering = ack[2], archived = ack[3]}) then
    redis.call('LTRIM', KEYS[at + 3], ack[4], -1)
    redis.call('ZREMRANGEBYSCORE', KEYS[at + 4], 0, now - 120000)
    state.archived, state.bytes = state.archived + ack[5], state.bytes - ack[6]
    state.oldest, state.checked = oldest_stamp(KEYS[at + 3]), state.checked or ack[5] > 0
    save(state, state.oldest == '' and now + ARGV[2], KEYS[at], KEYS[at + 1], KEYS[at + 2], KEYS[at + 4])
    done[index], all_messages, all_bytes = 1, all_messages + ack[5], all_bytes + ack[6]
  end
end
if all_messages > 0 then count_backlog(KEYS[1], -all_messages, -all_bytes) end
return done

-- Drop appends that MongoDB has journaled. A session with none left begins to expire, in `args.ttl` milliseconds.
-- The caller has just checked the states that these appends were read with.
local backlog = take_backlog()
local now, done, all_messages, all_bytes = milliseconds(), {}, 0, 0
local long_ago = decimal(now - 120000)
for index, asked in ipairs(args.sessions) do
  local key, cached_at, numbering, archived, batches, messages, bytes = unpack(asked)
  local session = take_session()
  local state = decode_state(session.state)
  done[index] = 0
  if state and state.born == cached_at and state.numbering == numbering and state.archived == archived then
    redis.pcall('ZREMRANGEBYSCORE', session.recent, '0', long_ago)
    redis.call('LTRIM', session.pending, batches, '-1')
    state.archived, state.bytes = archived + messages, state.bytes - bytes
    state.oldest, state.checked = oldest_stamp(session), state.checked or messages > 0
    update_listing(backlog, key, state, '')
    -- One with no message gets no more time, or it would outlast its entry in the list of unsaved sessions.
    local left = state.last == 0 and redis.call('PTTL', session.state) or -1
    save(session, state, state.oldest == '' and now + (left < 0 and args.ttl or math.min(left, args.ttl)))
    done[index], all_messages, all_bytes = 1, all_messages + messages, all_bytes + bytes
  end
end
if all_messages > 0 then count_backlog(backlog, -all_messages, -all_bytes) end
return done

-- Drop appends that MongoDB has journaled. A session with none left begins to expire, in `args.ttl` milliseconds.
local backlog = take_backlog()
local now, done, messages, bytes = milliseconds(), {}, 0, 0
for index, archived in ipairs(args.sessions) do
  local session = take_session()
  local state = read_state(session.state)
  done[index] = 0
  if matches(state, archived.expect) then
    redis.pcall('ZREMRANGEBYSCORE', session.recent, 0, now - 120000)
    redis.call('LTRIM', session.pending, archived.batches, -1)
    state.archived, state.bytes = state.archived + archived.messages, state.bytes - archived.bytes
    state.oldest, state.checked = oldest_stamp(session), state.checked or archived.messages > 0
    update_listing(backlog, archived.key, state, '')
    save(session, state, state.oldest == '' and now + args.ttl)
    done[index], messages, bytes = 1, messages + archived.messages, bytes + archived.bytes
  end
end
if messages > 0 then count_backlog(backlog, -messages, -bytes) end
return done

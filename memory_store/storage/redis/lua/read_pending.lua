-- For each session, its state and its oldest pending appends, joined by newlines: about `args.share` bytes of
-- them. A session gets at least one append, unless that is over its share and `args.total` is used up.
local left, found = args.total, {}
for _ = 1, args.sessions do
  local stored_at, pending = take_key(), take_key()
  local state, raw = read_state(stored_at)
  local batches = {}
  if not state then
    if redis.call('EXISTS', stored_at, pending) > 0 then error('DAMAGED: its state is not readable') end
  elseif (tonumber(state.bytes) or 0) <= args.share then
    batches = redis.call('LRANGE', pending, 0, -1)
  else
    local bytes = 0
    while bytes < args.share do
      local batch = redis.call('LINDEX', pending, #batches)
      if not batch or (#batch > args.share and left <= 0) then break end
      batches[#batches + 1], bytes, left = batch, bytes + #batch, left - #batch
    end
  end
  table.insert(found, raw or '')
  table.insert(found, table.concat(batches, '\n'))
end
return found

-- For each session, its state and its oldest pending appends: about `args.share` bytes of
-- them. A session gets at least one append, unless that is over its share and `args.total` is used up.

-- The caller parses and checks each state, so only this field is read here. Within a string, its quotes are escaped.
local function pending_bytes(raw)
  local _, at = string.find(raw, '"bytes":', 1, true)
  return at and tonumber(string.match(raw, '^%d+', at + 1) or '') or math.huge
end

local left, found = args.total, {}
for _ = 1, args.sessions do
  local stored_at, pending = take_key(), take_key()
  local raw, batches = redis.call('GET', stored_at), {}
  if not raw or raw == '' then
    if redis.call('EXISTS', stored_at, pending) > 0 then error('DAMAGED: its state is not readable') end
  elseif pending_bytes(raw) <= args.share then
    batches = redis.call('LRANGE', pending, '0', '-1')
  else
    local bytes = 0
    while bytes < args.share do
      local batch = redis.call('LINDEX', pending, #batches)
      if not batch or (#batch > args.share and left <= 0) then break end
      batches[#batches + 1], bytes, left = batch, bytes + #batch, left - #batch
    end
  end
  found[#found + 1] = {raw or '', batches}
end
return found

-- For each session, its state and its oldest pending appends, joined by newlines.
-- KEYS: state and pending, for each. ARGV: bytes for one session, and for all.
-- A session gets at least one append, unless that is over its share and the total is used up.
local share, left, found = tonumber(ARGV[1]), tonumber(ARGV[2]), {}
for at = 1, #KEYS, 2 do
  local raw, batches = redis.call('GET', KEYS[at]), {}
  if raw and cjson.decode(raw).bytes <= share then
    batches = redis.call('LRANGE', KEYS[at + 1], 0, -1)
  elseif raw then
    local bytes = 0
    while bytes < share do
      local batch = redis.call('LINDEX', KEYS[at + 1], #batches)
      if not batch or (#batch > share and left <= 0) then break end
      batches[#batches + 1], bytes, left = batch, bytes + #batch, left - #batch
    end
  end
  found[at], found[at + 1] = raw or '', table.concat(batches, '\n')
end
return found

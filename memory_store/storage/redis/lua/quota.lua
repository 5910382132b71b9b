-- Keeping a namespace within its `max_bytes`. `find_quota` and `charge` in shared.lua keep the counts.
local MOST_LOOKED_AT = 1000

local function session_named(key)
  local base = prefix .. 's:' .. key .. ':'
  return {state = base .. 'state', header = base .. 'frame', window = base .. 'window', recent = base .. 'recent'}
end

-- Correct a session's count, which is too high if the session has expired or was evicted. Returns its state.
local function recount(quota, key)
  local session = session_named(key)
  local state = read_state(session.state)
  if state and state.format > FORMAT then state = nil end
  charge(quota, session, state)
  return state
end

-- The bytes that the namespace holds in this shard, and those that it may hold here.
local function held_and_share(quota)
  local found = redis.call('HMGET', quota.sizes, 'total', 'share')
  return tonumber(found[1] or 0), tonumber(found[2] or quota.limit)
end

-- Drop the namespace's archived sessions, the longest idle first, until it holds at most `most` bytes. Returns
-- what it holds then. For a session it is the same as expiring early: its next use rebuilds it from MongoDB.
local function shrink(quota, most, spared)
  local now, passed, held = microseconds(), 0, held_and_share(quota)
  for _ = 1, MOST_LOOKED_AT do
    local key = held > most and redis.call('ZRANGE', quota.idle, passed, passed)[1]
    if not key then break end
    local state = recount(quota, key)
    if state and state.oldest == '' then
      local is_being_rebuilt = not state.checked and now - state.born < 1e6
      if key == spared or is_being_rebuilt or state.fenced > now / 1000 then
        passed = passed + 1
      else
        local session = session_named(key)
        redis.call('DEL', session.state, session.header, session.window, session.recent)
        charge(quota, session, nil)
      end
    end
    held = held_and_share(quota)
  end
  return held
end

-- Make room for `bytes` more in a session. If there is none, returns the share that this shard would need.
local function share_needed(quota, key, state, bytes)
  local held, share = held_and_share(quota)
  local counted = tonumber(redis.call('HGET', quota.sizes, key) or 0)
  local growth = bytes_held(session_named(key), state) - counted + bytes
  if held + growth <= share then return nil end
  if bytes + SESSION_BYTES > quota.limit then return held + growth end -- dropping sessions would not help
  local needed = shrink(quota, share - growth, key) + growth
  -- An archived session could be dropped too, so its own window never stands in its way.
  if state.oldest == '' then needed = needed - (counted + growth - bytes - SESSION_BYTES) end
  return needed > share and needed or nil
end

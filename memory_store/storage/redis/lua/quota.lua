-- Keeping a namespace within its `max_bytes`. This follows shared.lua in every script. It is all one function, so
-- that a namespace with no limit doesn't pay for defining its parts.
--
-- The hash `sizes` has the bytes of each of the namespace's sessions, their `total`, this shard's `share` of the
-- limit, and whether the count is `complete`. The sorted set `idle` has its archived sessions, by their last use.
function open_quota(namespace, limit)
  local MOST_LOOKED_AT = 1000
  -- About what a session takes besides its messages and its header: its state, its keys and its places in lists.
  local SESSION_BYTES = 1500
  local sizes, idle = prefix .. 'quota:' .. short_hash(namespace), prefix .. 'idle:' .. short_hash(namespace)
  local quota = {limit = limit, sizes = sizes, idle = idle}

  local function name_of(key, part)
    return prefix .. 's:' .. key .. ':' .. part
  end

  local function bytes_of(key, state)
    return SESSION_BYTES + state.bytes + state.size + (tonumber(redis.pcall('STRLEN', name_of(key, 'frame'))) or 0)
  end

  local function counted(field)
    return tonumber(redis.call('HGET', sizes, field) or 0)
  end

  -- Without a state, the session is gone.
  local function count(key, state)
    local bytes = state and bytes_of(key, state) or 0
    redis.call('HINCRBY', sizes, 'total', decimal(bytes - counted(key)))
    if state then redis.call('HSET', sizes, key, decimal(bytes)) else redis.call('HDEL', sizes, key) end
    if state and state.oldest == '' then
      redis.call('ZADD', idle, state.active > state.born and state.active or state.born, key)
    else
      redis.call('ZREM', idle, key)
    end
  end

  -- Call it after changing a session's size, or with no state after removing the session.
  function quota.charge(session, state)
    count(string.match(session.state, '(%x+):state$'), state)
  end

  -- Correct a session's count, which is too high if the session has expired or was evicted. Returns its state.
  function quota.recount(key)
    local state = read_state(state_key(key))
    if state and state.format > FORMAT then state = nil end
    count(key, state)
    return state
  end

  function quota.share()
    return tonumber(redis.call('HGET', sizes, 'share') or limit)
  end

  -- Drop archived sessions, the longest idle first, until the namespace holds at most `most` bytes. Returns what it
  -- holds then. For a session it is the same as expiring early: its next use rebuilds it from MongoDB.
  function quota.shrink(most, spared)
    local now, passed = microseconds(), 0
    for _ = 1, MOST_LOOKED_AT do
      local key = counted('total') > most and redis.call('ZRANGE', idle, passed, passed)[1]
      if not key then break end
      local state = quota.recount(key)
      if state and state.oldest == '' then
        local is_being_rebuilt = not state.checked and now - state.born < 1e6
        if key == spared or is_being_rebuilt or state.fenced > now / 1000 then
          passed = passed + 1
        else
          redis.call('DEL', state_key(key), name_of(key, 'frame'), name_of(key, 'window'), name_of(key, 'recent'))
          list_under_user({state = state_key(key)}, state, nil)
          if state.unsaved then redis.call('ZREM', unsaved_entry(state, key)) end
          count(key, nil)
        end
      end
    end
    return counted('total')
  end

  -- Make room for `bytes` more in a session. If there is none, returns the share that this shard would need, and
  -- what the append takes by itself.
  function quota.lacking(key, state, bytes)
    local share, held, alone = quota.share(), bytes_of(key, state), bytes + SESSION_BYTES
    local growth = held - counted(key) + bytes
    if alone > limit then return {alone, alone} end
    local needed = counted('total') + growth
    if needed > share then needed = quota.shrink(share - growth, key) + growth end
    -- An archived session could be dropped too, so its own window never stands in its way.
    if state.oldest == '' then needed = needed - (held - SESSION_BYTES) end
    return needed > share and {needed, alone}
  end

  return quota
end

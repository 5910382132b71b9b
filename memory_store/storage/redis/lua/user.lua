-- Reading and writing a user's stamps. `UserStamps` in state.py explains them.
local STAMPS = '^(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%x*)$'

-- Nil if they are missing or damaged.
local function read_stamps(user)
  local raw = redis.call('GET', (user_keys(user))) or ''
  local removed, added, learned, idle, changed, since, writer = string.match(raw, STAMPS)
  return removed and {
    removed = removed, added = added, learned = learned, idle = idle, changed = changed, since = since, writer = writer,
  }
end

local function encode_stamps(s)
  return table.concat({s.removed, s.added, s.learned, s.idle, s.changed, s.since, s.writer}, ' ')
end

-- A stamp that is later than this one, even if the clock has gone back.
local function after(earlier, now)
  return stamp(math.max(now, earlier + 1))
end

-- Save the stamps after a change to the session with this key, or with an empty key to anything else.
local function save_stamps(user, stamps, key, now)
  if stamps.writer ~= key then stamps.since, stamps.writer = stamps.changed, key end
  stamps.changed = after(stamps.changed, now)
  redis.call('SET', (user_keys(user)), encode_stamps(stamps), 'KEEPTTL')
end

-- Put ahead of every script. `State` in state.py says what the fields of a state mean.

local function microseconds()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

local function milliseconds()
  return math.floor(microseconds() / 1000)
end

-- As text, because cjson keeps only 14 digits of a number.
local function stamp(number)
  return string.format('%016d', number)
end

local function read_state(key)
  local raw = redis.call('GET', key)
  return raw and cjson.decode(raw)
end

local function new_state(namespace, id, encoding, now)
  return {
    format = 1, namespace = namespace, id = id, owner = '', policy = '', fixed = false, encoding = encoding,
    born = stamp(now), active = stamp(0), oldest = '', checked = false, adopted = false, stale = false,
    expiring = false, life = 0, revision = 0, version = 0, fenced = 0, build = 0, numbering = 0, last = 0,
    archived = 0, bytes = 0, size = 0, cut = 0, tokens = 0, rounds = 0, trim_at = 0, marks = {0, 0, 0, 0, 0},
  }
end

local function matches(state, expected)
  if not state then return false end
  for name, value in pairs(expected) do
    if state[name] ~= value then return false end
  end
  return true
end

-- Write the state, and give it and the session's other keys one time to expire: `at`, or never.
local function save(state, at, state_key, ...)
  local was_expiring = state.expiring
  state.expiring = at and true or false
  local raw = cjson.encode(state)
  redis.call('SET', state_key, raw)
  if at then
    for _, key in ipairs({state_key, ...}) do redis.call('PEXPIREAT', key, at) end
  elseif was_expiring then
    for _, key in ipairs({...}) do redis.call('PERSIST', key) end
  end
  return raw
end

local function save_in_place(state, key)
  local raw = cjson.encode(state)
  redis.call('SET', key, raw, 'KEEPTTL')
  return raw
end

local function count_backlog(key, messages, bytes)
  redis.call('HINCRBY', key, 'bytes', bytes)
  if redis.call('HINCRBY', key, 'messages', messages) <= 0 then redis.call('DEL', key) end
end

-- A session that is waiting, claimed or backing off keeps its time. The set tells `release` to run it again.
local function wake(due, woken, member, at)
  redis.call('ZADD', due, 'NX', at, member)
  redis.call('SADD', woken, member)
end

local function oldest_stamp(pending)
  return string.sub(redis.call('LINDEX', pending, 0) or '', 1, 16)
end

-- Put `lines` in the place of the window's lines up to a seq, and add `shift` to the seqs of later ones.
local function splice(key, state, lines, cut, upto, shift)
  local later = ''
  if state.last > upto then
    local window, at = redis.call('GET', key) or '', 1
    while at <= #window and tonumber(string.match(window, '^,(%d+)', at)) <= upto do
      at = string.find(window, '\n', at, true) + 1
    end
    later = string.sub(window, at)
    if shift ~= 0 then
      later = string.gsub(later, ',(%d+)([^\n]*\n)', function(seq, rest)
        return string.format(',%d', seq + shift) .. rest
      end)
    end
  end
  state.cut = state.cut > upto and state.cut + shift or cut
  state.size = #lines + #later
  redis.call('SET', key, lines .. later, 'KEEPTTL')
end

-- Put ahead of every script. A script's arguments are one JSON object, `args`; further ARGV are raw bytes.
-- `SessionState` in state.py explains a state's fields. These are stored under shorter names than it gives them:
--   active   last_append      born     cached_at         life     generation      size   window_bytes
--   adopted  has_user_notes   checked  verified          marks    baseline        stale  policy_changed
--   bytes    pending_bytes    fenced   erasing_until     oldest   oldest_pending  fixed  policy_fixed

local args = cjson.decode(ARGV[1])
local keys_taken = 0

-- The next of KEYS, or nil after the last.
local function take_key()
  keys_taken = keys_taken + 1
  return KEYS[keys_taken]
end

-- The start of this shard's key names. It is passed as a key that never exists, since Redis Cluster then runs no
-- script while the slot is moving. One that ran could find a key gone, and fail halfway.
local prefix = take_key()

-- Added to the time of a due session once it waits in its namespace's line: see claim.lua.
local IN_LINE = 1e13

-- These three take the keys of `SessionKeys`, `QueueKeys` and `BacklogKeys` in keys.py.
local function take_session()
  return {state = take_key(), header = take_key(), window = take_key(), pending = take_key(), recent = take_key()}
end

local function take_queue()
  return {due = take_key(), woken = take_key(), claims = take_key(), failures = take_key()}
end

local function take_backlog()
  return {totals = take_key(), sessions = take_key()}
end

local function microseconds()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

local function milliseconds()
  return math.floor(microseconds() / 1000)
end

-- An integer as text. Redis takes several times as long to convert a Lua number itself.
local function decimal(number)
  return string.format('%d', number)
end

-- Microseconds as text, because cjson keeps only 14 digits of a number.
local function stamp(number)
  return string.format('%016d', number)
end

-- The format of the states that these scripts write: `FORMAT` in versions.py.
local FORMAT = 3

local function new_state(namespace, id, encoding, cached_at)
  return {
    format = FORMAT, namespace = namespace, id = id, owner = '', policy = '', fixed = false, encoding = encoding,
    born = cached_at, active = '0000000000000000', oldest = '', checked = false, adopted = false, stale = false,
    expiring = false, life = 0, revision = 0, version = 0, fenced = 0, build = 0, numbering = 0, last = 0,
    archived = 0, bytes = 0, size = 0, cut = 0, tokens = 0, rounds = 0, trim_at = 0, marks = {0, 0, 0, 0, 0},
  }
end

-- False, or an error, unless each field of `new_state` has its type. Calling `type` takes five times as long.
local function has_its_types(s)
  local texts = {s.namespace, s.id, s.owner, s.policy, s.encoding, s.born, s.active, s.oldest}
  local flags = {s.fixed, s.checked, s.adopted, s.stale, s.expiring}
  local integers = {
    s.format, s.life, s.revision, s.version, s.fenced, s.build, s.numbering, s.last, s.archived, s.bytes, s.size,
    s.cut, s.tokens, s.rounds, s.trim_at, s.marks[1], s.marks[2], s.marks[3], s.marks[4], s.marks[5],
  }
  for index = 1, 8 do if texts[index] .. '' ~= texts[index] then return false end end
  for index = 1, 5 do if not not flags[index] ~= flags[index] then return false end end
  for index = 1, 20 do if integers[index] - integers[index] % 1 ~= integers[index] then return false end end
  return #s.marks == 5
end

-- The state and its JSON, with no check of its fields.
local function decode_state(key)
  local raw = redis.pcall('GET', key)
  local parsed, state = pcall(cjson.decode, raw)
  if parsed and type(state) == 'table' and type(state.format) == 'number' then return state, raw end
end

-- The state and its JSON, or nil if it is missing or damaged. One of a newer format is returned unchecked.
-- With `for_append`, the types in JSON that `encode_state` wrote are not checked again, and its tail is returned too.
local function read_state(key, for_append)
  local state, raw = decode_state(key)
  if not state then return nil end
  local head_end = for_append and string.sub(raw, 1, 10) == '{"active":' and string.find(raw, '\n', 1, true)
  if state.format <= FORMAT then
    if not head_end then
      local ran, typed = pcall(has_its_types, state)
      if not (ran and typed) then return nil end
    end
    if state.archived > state.last then return nil end
  end
  state.agent = state.agent or ''
  return state, raw, head_end and string.sub(raw, head_end + 1) or nil
end

-- The first user and the first agent that name a session have it. A new agent may have notes of its own.
local function claim(state, user, agent)
  if state.owner == '' then state.owner = user end
  if state.agent == '' and agent ~= '' then state.agent, state.adopted = agent, false end
end

local function matches(state, expected)
  if not state then return false end
  for name, value in pairs(expected) do
    if state[name] ~= value then return false end
  end
  return true
end

-- A state's JSON has two lines. The head has the fields that every append changes, and the tail has the others.
-- An append writes only the head anew, which spares it most of the encoding.
local function encode_state(s, tail)
  if not tail then
    local others = {}
    for name, value in pairs(s) do others[name] = value end
    for _, name in ipairs({'active', 'oldest', 'expiring', 'last', 'bytes', 'size', 'tokens', 'rounds'}) do
      others[name] = nil
    end
    tail = string.sub(cjson.encode(others), 2)
  end
  return '{"active":"' .. s.active .. '","oldest":"' .. s.oldest .. '","expiring":' .. (s.expiring and 'true' or 'false')
    .. string.format(',"last":%d,"bytes":%d,"size":%d,"tokens":%d,"rounds":%d,\n', s.last, s.bytes, s.size, s.tokens, s.rounds)
    .. tail
end

local hashes, quotas = {}, {}

local function short_hash(text)
  hashes[text] = hashes[text] or string.sub(redis.sha1hex(text), 1, 20)
  return hashes[text]
end

local open_quota

-- What keeps a namespace within its `max_bytes`, or false if it has none: see quota.lua.
local function quota_of(namespace)
  if quotas[namespace] == nil then
    local limit = redis.call('HGET', prefix .. 'quotas', namespace)
    quotas[namespace] = limit and open_quota(namespace, tonumber(limit))
  end
  return quotas[namespace]
end

-- The names of a user's stamps and of the list of their sessions: see `stamps_of` and `sessions_of` in keys.py.
local function user_keys(user)
  return prefix .. 'u:' .. user, prefix .. 'u:' .. user .. ':sessions'
end

-- List a session that shows its owner's notes until `at`, or with nil take it off the list. The owner's keys
-- expire with the last of the listed sessions.
local function list_under_user(session, state, at)
  if not (state.seen and type(state.user) == 'string') then return end
  local key, stamps, sessions = string.match(session.state, '(%x+):state$'), user_keys(state.user)
  if at then redis.call('ZADD', sessions, at, key) else redis.call('ZREM', sessions, key) end
  local last = 'inf'
  if at ~= 'inf' then
    redis.call('ZREMRANGEBYSCORE', sessions, '-inf', '(' .. decimal(milliseconds()))
    last = redis.call('ZRANGE', sessions, -1, -1, 'WITHSCORES')[2]
  end
  if not last then return redis.call('DEL', stamps) end
  for _, name in ipairs({stamps, sessions}) do
    if last == 'inf' then redis.call('PERSIST', name) else redis.call('PEXPIREAT', name, decimal(tonumber(last))) end
  end
end

-- The key and the entry by which an erasure finds a session that MongoDB doesn't know: see `unsaved` in keys.py.
local function unsaved_entry(state, key)
  return prefix .. 'unsaved:' .. short_hash(state.namespace), short_hash(state.owner) .. ':' .. key
end

local EXPIRE_WITH_STATE = {'header', 'window', 'recent'}

-- Write the state, and give all of the session's keys one time to expire: `at`, or never.
-- A caller that has changed only fields of the head may pass the `tail` that the state had.
local function save(session, state, at, tail)
  local was_expiring = state.expiring
  state.expiring = at and true or false
  local raw = encode_state(state, tail)
  if at then
    at = decimal(at)
    redis.call('SET', session.state, raw, 'PXAT', at)
    for _, part in ipairs(EXPIRE_WITH_STATE) do redis.call('PEXPIREAT', session[part], at) end
  else
    redis.call('SET', session.state, raw)
    if was_expiring then
      for _, part in ipairs(EXPIRE_WITH_STATE) do redis.call('PERSIST', session[part]) end
    end
  end
  if at or was_expiring then list_under_user(session, state, at or 'inf') end
  local quota = quota_of(state.namespace)
  if quota then quota.charge(session, state) end
  return raw
end

local function save_keeping_expiry(session, state)
  local raw = state.format == FORMAT and encode_state(state) or cjson.encode(state)
  redis.call('SET', session.state, raw, 'KEEPTTL')
  return raw
end

local function oldest_stamp(session)
  return string.sub(redis.call('LINDEX', session.pending, '0') or '', 1, 16)
end

local function count_backlog(backlog, messages, bytes)
  redis.call('HINCRBY', backlog.totals, 'bytes', decimal(bytes))
  if redis.call('HINCRBY', backlog.totals, 'messages', decimal(messages)) <= 0 then redis.call('DEL', backlog.totals) end
end

-- Sessions with unarchived appends are listed in order of namespace and owner, so that a caller's own are
-- one range of the list.
local function listing_prefix(namespace, owner)
  return short_hash(namespace) .. (owner and short_hash(owner) or '')
end

-- Bring the session's entry in that list up to date with its state.
local function update_listing(backlog, key, state, former_owner)
  local entry = listing_prefix(state.namespace, state.owner) .. key
  if former_owner ~= state.owner then
    redis.call('ZREM', backlog.sessions, listing_prefix(state.namespace, former_owner) .. key)
  end
  if state.oldest == '' then redis.call('ZREM', backlog.sessions, entry) else redis.call('ZADD', backlog.sessions, '0', entry) end
end

-- Make a session due. One that is waiting or backing off keeps its time. One that is claimed is also marked
-- as woken, so that it is due again when the claim ends.
local function wake(queue, key, at)
  if redis.call('ZADD', queue.due, 'NX', at, key) == 0 and redis.call('HEXISTS', queue.claims, key) == 1 then
    redis.call('SADD', queue.woken, key)
  end
end

local function state_key(key)
  return prefix .. 's:' .. key .. ':state'
end

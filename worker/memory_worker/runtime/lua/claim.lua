-- Take due sessions by moving their time to the end of a lease. Returns the sessions to archive; for each other
-- queue, the sessions taken, each after its namespace's hash; and whether more are due than were looked at.
local archive, now = take_queue(), milliseconds()
local LINED_AT_ONCE, HASH, TIME = 500, 20, 16
local more, lease_end = 0, string.format('%d', now + args.lease)

local function due_now(queue, count, ...)
  return redis.call('ZRANGEBYSCORE', queue.due, '-inf', now, 'LIMIT', 0, count, ...)
end

local function lease(queue, key)
  redis.call('ZADD', queue.due, lease_end, key)
  redis.call('HSET', queue.claims, key, args.token)
  redis.call('SREM', queue.woken, key)
end

-- Put each due session in its namespace's line. An entry is the namespace's hash, the time and the key.
local function line_up(queue, lines)
  local due = due_now(queue, LINED_AT_ONCE, 'WITHSCORES')
  for index = 1, #due, 2 do
    local key, at = due[index], math.max(tonumber(due[index + 1]), 0)
    local state = read_state(state_key(key))
    redis.call('ZADD', lines, 0, listing_prefix(tostring(state and state.namespace)) .. stamp(at) .. key)
    redis.call('ZADD', queue.due, at + IN_LINE, key)
  end
  if #due == 2 * LINED_AT_ONCE then more = 1 end
end

-- The first entry of the line that follows this namespace's, going round.
local function next_in_line(lines, namespace)
  return redis.call('ZRANGEBYLEX', lines, '(' .. namespace .. '~', '+', 'LIMIT', 0, 1)[1]
    or redis.call('ZRANGE', lines, 0, 0)[1]
end

-- Namespaces take turns at the worker's free slots. While others fill them all, a namespace may still run its equal
-- share, up to twice the slots in all, so that it needn't wait for another's slow model.
local function take_turns(queue, lines, slots, running, namespace)
  local taken, passed, total, busy = {}, {}, 0, 0
  for _, count in pairs(running) do total, busy = total + count, busy + 1 end
  while total < 2 * slots do
    local entry = next_in_line(lines, namespace)
    if not entry then break end
    namespace = string.sub(entry, 1, HASH)
    local key, own = string.sub(entry, HASH + TIME + 1), running[namespace] or 0
    if total < slots or own == 0 or own < math.floor(slots / busy) then
      redis.call('ZREM', lines, entry)
      if tonumber(redis.call('ZSCORE', queue.due, key) or 0) >= IN_LINE then -- else it has left the line
        lease(queue, key)
        taken[#taken + 1], running[namespace], total = {namespace, key}, own + 1, total + 1
        if own == 0 then busy = busy + 1 end
      end
      passed = {}
    elseif passed[namespace] then
      break
    else
      passed[namespace] = true
    end
  end
  return taken
end

local to_archive, jobs = due_now(archive, args.archive), {}
for _, key in ipairs(to_archive) do lease(archive, key) end
for index, wanted in ipairs(args.queues) do
  local queue, lines = take_queue(), take_key()
  line_up(queue, lines)
  jobs[index] = take_turns(queue, lines, wanted.slots, wanted.running, wanted.last)
end
return {to_archive, jobs, more}

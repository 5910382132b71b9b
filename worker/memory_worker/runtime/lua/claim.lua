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

-- The jobs that a worker runs on one set of slots, and how many namespaces they belong to.
local function new_pool(slots)
  return {slots = slots, running = {}, total = 0, busy = 0}
end

local function add_jobs(pool, namespace, count)
  if not pool.running[namespace] then pool.busy = pool.busy + 1 end
  pool.running[namespace], pool.total = (pool.running[namespace] or 0) + count, pool.total + count
end

-- While others fill all the slots, a namespace may still run its equal share of them, and at least one job.
local function may_start(pool, namespace)
  local own = pool.running[namespace]
  return pool.total < pool.slots or not own or own < math.floor(pool.slots / pool.busy)
end

local function start(queue, lines, entry, pool, taken)
  local namespace, key = string.sub(entry, 1, HASH), string.sub(entry, HASH + TIME + 1)
  redis.call('ZREM', lines, entry)
  if tonumber(redis.call('ZSCORE', queue.due, key) or 0) >= IN_LINE then -- else it has left the line
    lease(queue, key)
    add_jobs(pool, namespace, 1)
    taken[#taken + 1] = {namespace, key}
  end
end

-- Namespaces with a model of their own have no limit in common, so none waits however many of those models hang.
-- The settings list them, which bounds the jobs.
local function serve_own_models(queue, lines, pool, namespaces, taken)
  while #namespaces > 0 do
    local served = {}
    for _, namespace in ipairs(namespaces) do
      local entry = may_start(pool, namespace)
        and redis.call('ZRANGEBYLEX', lines, '[' .. namespace, '(' .. namespace .. '~', 'LIMIT', 0, 1)[1]
      if entry then
        start(queue, lines, entry, pool, taken)
        served[#served + 1] = namespace
      end
    end
    namespaces = served
  end
end

-- The other namespaces take turns. They share one model, which must not get more than three times the slots at once.
local function take_turns(queue, lines, pool, has_own_model, namespace, taken)
  local passed = {}
  while pool.total < 3 * pool.slots do
    local entry = next_in_line(lines, namespace)
    if not entry then break end
    namespace = string.sub(entry, 1, HASH)
    if not has_own_model[namespace] and may_start(pool, namespace) then
      start(queue, lines, entry, pool, taken)
      passed = {}
    elseif passed[namespace] then
      break
    else
      passed[namespace] = true
    end
  end
end

-- `wanted` is a `Slots` of leases.py.
local function take_jobs(queue, lines, wanted)
  local taken, has_own_model, own, shared = {}, {}, new_pool(wanted.slots), new_pool(wanted.slots)
  if redis.call('EXISTS', lines) == 0 then return taken end
  for _, namespace in ipairs(wanted.own_models) do has_own_model[namespace] = true end
  for namespace, count in pairs(wanted.running) do add_jobs(has_own_model[namespace] and own or shared, namespace, count) end
  serve_own_models(queue, lines, own, wanted.own_models, taken)
  take_turns(queue, lines, shared, has_own_model, wanted.last, taken)
  return taken
end

local to_archive, jobs = due_now(archive, args.archive), {}
for _, key in ipairs(to_archive) do lease(archive, key) end
for index, wanted in ipairs(args.queues) do
  local queue, lines = take_queue(), take_key()
  line_up(queue, lines)
  jobs[index] = take_jobs(queue, lines, wanted)
end
return {to_archive, jobs, more}

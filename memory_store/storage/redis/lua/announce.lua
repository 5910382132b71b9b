-- Raise the stamp `args.stamp` of a user, to `args.least` or later. With `args.if_lower`, only if it is below that.
-- Returns how many sessions the shard holds of the user, then the `args.listed` that stay longest, each with its score.
-- A user who has no stamps needs none, since a session is outdated without them.
local stamps, now = read_stamps(args.user), microseconds()
if stamps then
  if args.if_lower and stamps[args.stamp] >= args.least then return {0, {}} end
  stamps[args.stamp] = after(stamps[args.stamp], math.max(now, tonumber(args.least)))
  if args.stamp == 'learned' then stamps.idle = args.idle end
  save_stamps(args.user, stamps, '', now)
end
local _, sessions = user_keys(args.user)
return {redis.call('ZCARD', sessions), redis.call('ZRANGE', sessions, 0, args.listed - 1, 'REV', 'WITHSCORES')}

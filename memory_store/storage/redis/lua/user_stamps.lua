-- Return a user's stamps. If there are none, make new ones, which no session can have seen.
local stamps = read_stamps(args.user)
if stamps then return encode_stamps(stamps) end
local now = stamp(microseconds())
local raw = encode_stamps({removed = now, added = now, learned = now, idle = '0', changed = now, since = now, writer = ''})
redis.call('SET', (user_keys(args.user)), raw, 'PX', decimal(args.ttl))
return raw

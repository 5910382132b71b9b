-- Move the sweep's mark, unless it is no longer the one that the sweep began with. A Redis that came back
-- older meanwhile must keep its own.
local mark = take_key()
if (redis.call('GET', mark) or '') == args.seen then redis.call('SET', mark, args.moment) end

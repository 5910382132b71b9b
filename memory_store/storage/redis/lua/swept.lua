-- Move the sweep's mark, unless it is no longer the one that the sweep began with. A Redis that came back
-- older meanwhile must keep its own.
-- KEYS: swept. ARGV: the mark that was read, or empty; the new one.
if (redis.call('GET', KEYS[1]) or '') == ARGV[1] then redis.call('SET', KEYS[1], ARGV[2]) end

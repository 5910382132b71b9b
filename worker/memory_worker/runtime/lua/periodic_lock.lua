-- Take the lock on a periodic job for a while, unless another worker has it. A script, so that it works in a full Redis.
return redis.call('SET', take_key(), args.worker, 'NX', 'PX', args.duration)

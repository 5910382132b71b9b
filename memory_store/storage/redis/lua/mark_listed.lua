-- Record that the backlog has been migrated. It is a script because a full Redis refuses a plain SET.
redis.call('SET', take_key(), '1')

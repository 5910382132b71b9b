"""Looking behind the product, at the bytes that the servers hold."""

from collections import Counter

import bson

_READ = {
    b"string": ("GET",),
    b"list": ("LRANGE", 0, -1),
    b"hash": ("HVALS",),
    b"set": ("SMEMBERS",),
    b"zset": ("ZRANGE", 0, -1),
}


def everything_stored(raw_redis, raw_mongo):
    pieces = []
    for key in raw_redis.keys():  # noqa: SIM118
        if (kind := raw_redis.type(key)) == b"none":  # a worker has removed it meanwhile
            continue
        command, *arguments = _READ[kind]
        value = raw_redis.execute_command(command, key, *arguments) or b""
        pieces += [key, *([value] if isinstance(value, bytes) else value)]
    for name in raw_mongo.list_collection_names():
        pieces += map(bson.encode, raw_mongo[name].find())
    return b"\n".join(pieces)


def mongo_work(raw_mongo):
    """Running totals of the server's: operations, and documents that it has looked at."""
    status = raw_mongo.command("serverStatus")
    operations = sum(status["opcounters"][name] for name in ("query", "getmore", "update", "delete"))
    return Counter(operations=operations, documents=status["metrics"]["queryExecutor"]["scannedObjects"])


def mongo_commands(raw_mongo):
    """Running totals of round trips: a bulk write is one."""
    counts = raw_mongo.command("serverStatus")["metrics"]["commands"]
    names = ("find", "getMore", "insert", "update", "delete", "findAndModify", "aggregate")
    return Counter({name: counts[name]["total"] for name in names})

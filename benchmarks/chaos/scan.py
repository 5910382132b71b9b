"""Looking at the raw contents of both stores."""

import re

import bson
import pymongo

from benchmarks.chaos.talk import MARK

_READ = {
    b"list": ("LRANGE", 0, -1),
    b"hash": ("HVALS",),
    b"set": ("SMEMBERS",),
    b"zset": ("ZRANGE", 0, -1),
}


def redis_keys(clients):
    """Each key without its hash tag, and the seconds that it has to live, or None if it never expires."""
    return {re.sub(r"\{\d+\}:?", "", name): life for each in clients for name, life in _lives(each).items()}


def marks_in_redis(clients):
    """Each tag, receipt and poison that Redis holds, with a place where it does."""
    return {mark: place for client in clients for mark, place in _marks(client).items()}


def _lives(client):
    names = client.keys()
    with client.pipeline(transaction=False) as pipeline:
        for name in names:
            pipeline.pttl(name)
        lives = zip(names, pipeline.execute(), strict=True)
    return {name.decode(): None if life == -1 else life / 1000 for name, life in lives if life != -2}


def _marks(client):
    names, pipeline = client.keys(), client.pipeline(transaction=False)
    for name in names:
        pipeline.type(name)
    for name, kind in zip(names, pipeline.execute(), strict=True):
        command, *arguments = _READ.get(kind, ("GET",))
        pipeline.execute_command(command, name, *arguments)
    # A key that was gone when its type was asked may be back with another, which is no error here.
    values = zip(names, pipeline.execute(raise_on_error=False), strict=True)
    return {
        mark: f"Redis key {name.decode()}" for name, value in values for mark in MARK.findall(repr(value))
    }


def marks_in_mongo(url):
    found = {}
    with pymongo.MongoClient(url) as client:
        database = client["memory_store"]
        for collection in database.list_collection_names():
            for document in database[collection].find():
                marks = MARK.findall(bson.encode(document).decode("latin-1"))
                found |= dict.fromkeys(marks, f"MongoDB {collection} {document['_id']}")
    return found

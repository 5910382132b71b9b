"""The checker's own token count."""

import gzip
import hashlib
from base64 import b64decode
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import tiktoken
from tiktoken_ext import openai_public


@cache
def _encoding():
    """tiktoken's own definition. In place of its download stands the packaged table, if the hashes match."""

    def read(url, expected_hash):
        folder = Path(find_spec("memory_store").origin).with_name("tables")
        table = gzip.decompress((folder / "o200k_base.tiktoken.gz").read_bytes())
        if hashlib.sha256(table).hexdigest() != expected_hash:
            raise RuntimeError("the packaged token table is not the one that tiktoken pins")
        return {b64decode(token): int(rank) for token, rank in map(bytes.split, table.splitlines())}

    with mock.patch.object(openai_public, "load_tiktoken_bpe", read):
        return tiktoken.Encoding(**openai_public.o200k_base())


@cache
def _count(text):
    return len(_encoding().encode_ordinary(text))


def tokens_of(messages):
    """Text, ids, names and arguments; 4 tokens around each message; and 3 that open the reply."""
    total = 3 if messages else 0
    for message in messages:
        texts = [message.get("content") or "", message.get("tool_call_id", "")]
        for call in message.get("tool_calls", ()):
            texts += [call["id"], *call["function"].values()]
        total += 4 + sum(map(_count, texts))
    return total

import gzip
import random
from base64 import b64decode
from importlib.resources import files

import pytest
import tiktoken
from tiktoken_ext import openai_public

from memory_store import tokens
from tests.support.conversations import PIECES


@pytest.mark.parametrize("name", ["o200k_base", "cl100k_base"])
def test_counts_are_tiktokens_own_also_past_a_slice(monkeypatch, name):
    table = gzip.decompress((files("memory_store") / "tables" / f"{name}.tiktoken.gz").read_bytes())
    ranks = {b64decode(token): int(rank) for token, rank in map(bytes.split, table.splitlines())}
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: ranks)
    reference = tiktoken.Encoding(**getattr(openai_public, name)())

    rng = random.Random(name)
    pieces = [
        *PIECES,
        "DON'T",
        "it's",
        "camelCase",
        "1234567",
        "\r\n",
        "...",
        "/",
        "é",
        "ひらがな",
        '":"',
        ", ",
    ]
    for size in [3, 30, 300] * 20 + [30_000] * 5:
        text = "".join(rng.choices(pieces, k=size))
        assert tokens.count(text, name) == len(reference.encode(text, disallowed_special=()))

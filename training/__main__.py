"""Train the sentence scorer on training/sentences, and write its weights into the package."""

import argparse
import random
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from memory_store.language import scorer
from training.network import OUTPUTS, Network
from training.rows import Example, Row, Variations, read_rows
from training.token_vectors import token_vectors

_PASSES = 30
_BATCH = 96
_LEARNING_RATE = 0.008
_COMPONENTS = 192
"""Of the pretrained vectors, so many principal components are kept."""


def pretrained(cache: Path) -> torch.Tensor:
    """The token vectors, centred and partly whitened, so that no few directions drown the others."""
    vectors = torch.from_numpy(token_vectors(cache))
    known = vectors.any(1)
    vectors = functional.normalize(vectors)
    mean = vectors[known].mean(0)
    variances, directions = torch.linalg.eigh(vectors[known][::8].T.cov())
    reduced = (vectors - mean) @ (directions[:, -_COMPONENTS:] / variances[-_COMPONENTS:] ** 0.25)
    return functional.normalize(reduced) * _COMPONENTS**0.5 * known.unsqueeze(1)


def batches(examples: Iterable[Example], rng: random.Random) -> list[list[Example]]:
    """The sentences of a batch have the same number of tokens, so none needs padding."""
    by_length = defaultdict(list)
    for example in examples:
        by_length[len(example.tokens)].append(example)
    found = []
    for group in by_length.values():
        rng.shuffle(group)
        found += [group[start : start + _BATCH] for start in range(0, len(group), _BATCH)]
    rng.shuffle(found)
    return found


def loss_of(network: Network, batch: list[Example]) -> torch.Tensor:
    """Summed over the batch and the LSTMs."""
    logits = network(torch.tensor([each.tokens for each in batch]))
    of_kinds, of_flags, of_topics = logits.split(OUTPUTS, 2)
    wrong = torch.tensor([[kind not in each.kinds for kind in scorer.KINDS] for each in batch])
    kind_loss = -of_kinds.log_softmax(2).masked_fill(wrong, -torch.inf).logsumexp(2).sum()
    flag_loss = _label_loss(of_flags, scorer.FLAGS, [each.flags for each in batch])
    topic_loss = _label_loss(of_topics, scorer.TOPICS, [each.topics for each in batch])
    return kind_loss + flag_loss + topic_loss


def _label_loss(
    logits: torch.Tensor, names: Sequence[str], labels: list[frozenset[str] | None]
) -> torch.Tensor:
    """For labels that each stand alone. They are rare, so a miss counts for more than a false alarm."""
    wanted = torch.tensor([[float(name in (each or ())) for name in names] for each in labels])
    known = torch.tensor([[float(each is not None)] for each in labels])
    return functional.binary_cross_entropy_with_logits(
        logits, wanted.expand_as(logits), known, reduction="sum", pos_weight=torch.tensor(2.0)
    )


def trained(rows: list[Row], vectors: torch.Tensor) -> Network:
    rng = random.Random(0)
    torch.manual_seed(0)
    variations = Variations(rows, vectors.any(1).nonzero().ravel().tolist(), rng)
    network = Network(vectors, torch.tensor(sorted({t for row in rows for t in scorer.tokens_of(row.text)})))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    for number in range(_PASSES):
        total, steps = 0.0, batches(variations.examples(), rng)
        for step, batch in enumerate(steps):
            progress = (number + step / len(steps)) / _PASSES
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(progress * 20, 1 - progress)
            loss = loss_of(network, batch)
            optimizer.zero_grad()
            (loss / _BATCH).backward()
            optimizer.step()
            total += loss.item()
        print(f"Pass {number + 1} of {_PASSES}: loss {total / len(rows):.3f}", flush=True)
    return network.eval()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    cache = Path(tempfile.gettempdir(), "memory-store-training", "token_vectors.npy")
    parser.add_argument("--cache", type=Path, default=cache, help="where the token vectors are kept")
    weights = Path(scorer.__file__).with_name("weights.npz")
    parser.add_argument("--output", type=Path, default=weights, help="by default, the package's weights")
    given = parser.parse_args()
    torch.set_num_threads(1)  # the network is too small to gain from more
    rows = read_rows()
    target = given.output
    np.savez_compressed(target, **trained(rows, pretrained(given.cache)).arrays())
    print(f"Trained on {len(rows):,} sentences. {target} has {target.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()

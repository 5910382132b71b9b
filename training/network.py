"""The scorer's network as torch trains it. `memory_store.language.scorer` runs the same one in numpy."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import dropout

from memory_store.language.scorer import FLAGS, KINDS, TOPICS

WIDTH = 32
"""Numbers for each token. The size of the weights file is proportional to it."""
OUTPUTS = [len(KINDS), len(FLAGS), len(TOPICS)]
_UNITS = 48
_JUDGES = 3
"""LSTMs that learn apart on one table. Each has quirks, which their mean has not."""
_LEVELS = 3
"""A token's numbers are stored as integers, in so many steps for each standard deviation."""


class Network(nn.Module):
    """A token's vector is a projection of its pretrained one, plus a correction if the rows have it."""

    def __init__(self, pretrained: torch.Tensor, seen: torch.Tensor) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.places = torch.zeros(len(pretrained), dtype=torch.long)
        self.places[seen] = torch.arange(1, len(seen) + 1)
        self.projection = nn.Linear(pretrained.shape[1], WIDTH, bias=False)
        self.corrections = nn.Embedding(len(seen) + 1, WIDTH, padding_idx=0)
        nn.init.zeros_(self.corrections.weight)
        self.lstms = nn.ModuleList(
            nn.LSTM(WIDTH, _UNITS, batch_first=True, bidirectional=True) for _ in range(_JUDGES)
        )
        self.outputs = nn.ModuleList(nn.Linear(2 * _UNITS, sum(OUTPUTS)) for _ in range(_JUDGES))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Each LSTM's logits, for sentences that have the same number of tokens."""
        # Without its corrections some of the time, it learns to judge words that it has never seen.
        kept = dropout(torch.ones(*tokens.shape, 1), 0.3, self.training)
        vectors = self.projection(self.pretrained[tokens]) + self.corrections(self.places[tokens]) * kept
        logits = []
        for lstm, output in zip(self.lstms, self.outputs, strict=True):
            states, _ = lstm(vectors + torch.randn_like(vectors) * 0.3 * self.training)
            logits.append(output(dropout(states.max(1).values, 0.2, self.training)))
        return torch.stack(logits)

    @torch.no_grad()
    def arrays(self) -> dict[str, np.ndarray]:
        """The weights as the scorer loads them. Those of the LSTMs have a row for each one and direction."""
        table = self.projection(self.pretrained) + self.corrections(self.places)
        scale = table[table.any(1)].std() / _LEVELS
        directions = [weights for lstm in self.lstms for weights in lstm.all_weights]
        inputs, states, *biases = map(torch.stack, zip(*directions, strict=True))
        found = {
            "tokens": (table / scale).round().clamp(-127, 127).to(torch.int8),
            "input": inputs.mT * scale,
            "state": states.mT,
            "bias": sum(biases).unsqueeze(1),
            "output": torch.cat([output.weight.T for output in self.outputs]) / _JUDGES,
            "output_bias": sum(output.bias for output in self.outputs) / _JUDGES,
        }
        return {name: each.detach().contiguous().numpy() for name, each in found.items()}

"""The scorer's network as torch trains it. `memory_store.language.scorer` runs the same one in numpy."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import dropout

from memory_store.language.scorer import Scores

WIDTH = 32
"""Numbers for each token. The size of the weights file is proportional to it."""
_UNITS = 64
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
        self.lstm = nn.LSTM(WIDTH, _UNITS, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * _UNITS, len(Scores._fields))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """The logits of sentences that have the same number of tokens."""
        # Without its corrections some of the time, it learns to judge words that it has never seen.
        kept = dropout(torch.ones(*tokens.shape, 1), 0.3, self.training)
        vectors = self.projection(self.pretrained[tokens]) + self.corrections(self.places[tokens]) * kept
        if self.training:
            vectors = vectors + torch.randn_like(vectors) * 0.3
        states, _ = self.lstm(vectors)
        return self.output(dropout(states.max(1).values, 0.2, self.training))

    @torch.no_grad()
    def arrays(self) -> dict[str, np.ndarray]:
        """The weights as the scorer loads them. Those of the LSTM have a row for each direction."""
        table = self.projection(self.pretrained) + self.corrections(self.places)
        scale = table[table.any(1)].std() / _LEVELS
        inputs, states, *biases = map(torch.stack, zip(*self.lstm.all_weights, strict=True))
        found = {
            "tokens": (table / scale).round().clamp(-127, 127).to(torch.int8),
            "input": inputs.mT * scale,
            "state": states.mT,
            "bias": sum(biases).unsqueeze(1),
            "output": self.output.weight.T,
            "output_bias": self.output.bias,
        }
        return {name: each.detach().contiguous().numpy() for name, each in found.items()}

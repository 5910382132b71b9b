"""The ranking's weights. `python -m benchmarks.quality.fit_ranking` fits them, and writes weights.json."""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, Literal

Group = Literal["evidence", "lifts", "wording", "worth", "asking", "bearing", "personal"]


class Weights(dict[Group, dict[str, float]]):
    def weigh(self, group: Group, signals: Mapping[str, Any]) -> Any:
        """The weighted sum of some of a group's signals, which are numbers or arrays of them."""
        total: Any = 0
        for name, values in signals.items():
            total += self[group].get(name, 0.0) * values
        return total


WEIGHTS = Weights(json.loads(files(__package__).joinpath("weights.json").read_bytes()))

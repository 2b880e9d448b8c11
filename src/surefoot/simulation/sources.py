"""The sources of samples. Each turns "so many draws of these pairs" into counts."""

from dataclasses import dataclass
from math import inf
from typing import ClassVar

import numpy as np

from surefoot.model.arrays import Ints, entries
from surefoot.model.mdp import MDP
from surefoot.model.outcomes import Outcomes
from surefoot.simulation.steps import FunctionSource


@dataclass(frozen=True, eq=False)
class ModelSource:
    """Multinomial draws from a known model, whose cost does not depend on their number."""

    mdp: MDP
    grain: ClassVar[float] = inf
    """A round of n samples is cut into about sqrt(n) / grain chunks."""
    default_budget: ClassVar[int] = 10**15

    def draw(self, pairs: Ints, counts: Ints, rng: np.random.Generator) -> Outcomes:
        """The outcomes of `counts[i]` draws of `pairs[i]`, as row i."""
        model = self.mdp.outcomes.select(pairs)
        drawn, widths = np.zeros(len(model.weight)), np.diff(model.ptr)
        for width in np.unique(widths):
            rows = np.flatnonzero(widths == width)
            cells = entries(model.ptr, rows).reshape(-1, width)
            chances = model.weight[cells]
            drawn[cells] = rng.multinomial(counts[rows], chances / chances.sum(1, keepdims=True))
        return Outcomes.collect(len(pairs), model.pair, model.next_state, model.reward, drawn)


Source = ModelSource | FunctionSource

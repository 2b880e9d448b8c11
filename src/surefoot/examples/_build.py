"""A model from a step function and the distribution of its noise."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surefoot.model.arrays import as_floats
from surefoot.model.distributions import normalised
from surefoot.model.dynamics import Dynamics
from surefoot.model.labels import Names
from surefoot.model.mdp import MDP
from surefoot.model.outcomes import Outcomes


def driven_by(
    dynamics: Dynamics,
    noise: Mapping[Any, float],
    start: Any,
    names: Names,
    minimise: bool = False,
) -> MDP:
    """The model in which `dynamics` receives each noise value with probability `noise[value]`."""
    chances = as_floats([noise[value] for value in dynamics.noise], "The probabilities")
    chances = normalised(chances, lambda _: f"The distribution over {dynamics.noise}")
    table, n_pairs = dynamics.table, dynamics.layout.n_pairs
    outcomes = Outcomes.collect(
        n_pairs,
        np.repeat(np.arange(n_pairs), len(chances)),
        table.next_state.ravel(),
        (0.0 - table.payoff if minimise else table.payoff).ravel(),
        np.tile(chances, n_pairs),
    )
    return MDP.from_outcomes(dynamics.layout, outcomes, start, minimise=minimise, names=names)

"""Gymnasium environments that publish their transition table, as the toy-text ones do."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surefoot.model.arrays import END
from surefoot.model.errors import SurefootError
from surefoot.model.layout import Layout
from surefoot.model.mdp import MDP
from surefoot.model.outcomes import Outcomes
from surefoot.model.validation import check_probabilities


def is_environment(source: object) -> bool:
    """Whether `source` is a Gymnasium environment. This does not import Gymnasium."""
    return hasattr(type(source), "unwrapped")


def read_environment(environment: Any) -> MDP:
    """The model in `P[state][action]`, a list of (probability, next state, reward, terminated).

    A next state may be listed twice with different rewards, and `terminated` belongs to the
    transition, since a goal need not be absorbing. Wrappers, such as a time limit, are left out.
    """
    inner = environment.unwrapped
    name = type(inner).__name__
    if not isinstance(getattr(inner, "P", None), Mapping):
        raise SurefootError(
            f"{name} has no transition table `P`, so its model is unknown. Use a toy-text "
            "environment such as FrozenLake-v1, or wrap this one in a Simulator and call plan."
        )
    if getattr(inner, "fickle_passenger", False):
        raise SurefootError(
            f"{name} leaves its fickle passenger out of its table `P`. "
            "Make it with fickle_passenger=False."
        )
    layout = Layout.from_labels(set(inner.P), lambda state: sorted(inner.P[state]))
    states = layout.states
    listed = [
        (pair, END if ended else states.position(successor, name), reward, probability)
        for pair, (state, action) in enumerate(map(layout.labels, range(layout.n_pairs)))
        for probability, successor, reward, ended in inner.P[state][action]
    ]
    pair, next_state, reward, weight = np.array(listed, dtype=np.float64).reshape(-1, 4).T
    check_probabilities(weight, lambda at: layout.describe(int(pair[at])))
    outcomes = Outcomes.collect(
        layout.n_pairs, pair.astype(np.int64), next_state.astype(np.int64), reward, weight
    )
    start = getattr(inner, "initial_state_distrib", None)
    return MDP.from_outcomes(layout, outcomes, None if start is None else np.asarray(start))

"""A policy set beside whatever is known about its states and actions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefoot.model.arrays import Bools, Floats, Ints
from surefoot.model.labels import Labels, sort_key
from surefoot.model.layout import Layout
from surefoot.model.log import Log
from surefoot.model.mdp import MDP
from surefoot.model.policy import Policy
from surefoot.offline.results import LearnResult
from surefoot.solvers.analysis import q_values
from surefoot.solvers.results import Solution

NEARLY = 0.02
"""An action is nearly as good within this share of the usual spread of action values."""
_ENOUGH_TRIES = 10


@dataclass(frozen=True, eq=False)
class Basis:
    """The arrays have one entry for each pair of `layout`, and are None where unknown."""

    policy: Policy
    layout: Layout
    tried: Floats | None = None
    merit: Floats | None = None
    """Action values, with higher always better."""
    visits: Floats | None = None

    @staticmethod
    def of(policy: Policy, result: object, source: Log | MDP | None) -> Basis:
        """What `result`, and the log or model that it came from, say about `policy`."""
        if isinstance(result, LearnResult):
            support, sign = result.support, -1 if result.certificate.minimise else 1
            merit = sign * support.q_values
            return Basis(policy, support.layout, support.tried, merit, support.visits)
        if isinstance(result, Solution) and isinstance(source, MDP):
            merit = (-1 if result.minimise else 1) * q_values(source, result)
            return Basis(policy, source.layout, merit=merit)
        _, state, _ = at = np.nonzero(policy.weights > 0)
        if not isinstance(source, Log):
            own = Layout.from_pairs(policy.states, policy.actions, state, policy.choices[at])
            return Basis(policy, own)
        states, actions = source.states.union(policy.states), source.actions.union(policy.actions)
        layout = Layout.from_mask(states, actions, np.ones((len(states), len(actions)), dtype=bool))
        pair = layout.find(
            states.positions(source.states)[source.state],
            actions.positions(source.actions)[source.action],
        )
        return Basis(policy, layout, np.bincount(pair, minlength=layout.n_pairs).astype(float))

    @cached_property
    def row(self) -> Ints:
        """Each state's position in the policy, or MISSING."""
        return self.policy.states.positions(self.layout.states)

    @cached_property
    def chosen(self) -> Floats:
        """The policy's probability of each pair, at the first step."""
        return self.layout.weights(self.policy)

    @cached_property
    def importance(self) -> Floats:
        """Each state's share of the policy's time if known, else of the log, else of the states."""
        for weights in (self.visits, self.tried):
            if weights is not None and weights.any():
                return self.layout.sum_by_state(weights) / weights.sum()
        return np.full(self.layout.n_states, 1 / self.layout.n_states)

    @cached_property
    def is_pooled(self) -> bool:
        """Whether pairs learn from each other's data, as they do under known dynamics."""
        if self.tried is None or self.merit is None:
            return False
        return bool(np.isfinite(self.merit[self.tried == 0]).any())

    @cached_property
    def nearly_as_good(self) -> Bools:
        """The pairs that the policy passes over though they look about as good as its own."""
        if self.merit is None or not np.isfinite(self.merit).any():
            return np.zeros(self.layout.n_pairs, dtype=bool)
        merit = np.where(np.isfinite(self.merit), self.merit, np.nan)
        margin = NEARLY * np.ptp(np.nanquantile(merit, [0.05, 0.95]))
        own = self.layout.sum_by_state(np.where(self.chosen > 0, self.chosen * merit, 0.0))
        is_near = (self.chosen == 0) & (merit >= own[self.layout.pair_state] - margin)
        if self.tried is None or self.is_pooled:
            return is_near
        return is_near & (self.tried >= _ENOUGH_TRIES)


def in_order(labels: Labels) -> Ints:
    """Positions that put numbers and tuples in order. Text keeps the order that it was given."""
    if all(isinstance(label, int | float) for label in labels):
        return np.argsort(np.array(list(labels), dtype=np.float64), kind="stable")
    if all(isinstance(label, tuple) for label in labels):
        return np.array(sorted(range(len(labels)), key=lambda at: sort_key(labels[at])))
    return np.arange(len(labels))

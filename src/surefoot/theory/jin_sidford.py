"""Jin and Sidford's hard family for average reward (2021, Section 3 and Appendix B)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from surefoot.model.arrays import Floats
from surefoot.model.criteria import Average
from surefoot.model.errors import SurefootError, whole_number
from surefoot.model.layout import Layout
from surefoot.model.limits import MAX_TRANSITIONS, check_size
from surefoot.model.mdp import MDP
from surefoot.model.outcomes import Outcomes
from surefoot.model.policy import Policy
from surefoot.theory.arguments import between, stationary_weights


@dataclass(frozen=True, eq=False)
class ThreeLevel:
    """N first-level states, whose K actions each lead down a branch of two states.

    Action a of state i leads to (2, i, a). That state stays, earning 1, with probability
    gamma p[i, a], and falls to (3, i, a) with gamma (1 - p[i, a]). Both return to a uniformly
    random first-level state (1, i, 0) with probability 1 - gamma. They have the one action 0.
    """

    gamma: float
    p: Floats
    criterion: ClassVar[Average] = Average()

    @cached_property
    def mdp(self) -> MDP:
        """The model, which starts uniformly on the first level."""
        (n, k), gamma, stay = self.p.shape, self.gamma, self.p.ravel()
        labels = [(1, i, 0) for i in range(n)]
        labels += [(level, i, a) for level in (2, 3) for i in range(n) for a in range(k)]
        layout = Layout.from_labels(labels, lambda state: range(k if state[0] == 1 else 1))
        branch = np.arange(n * k)
        second, third, restarting = n + branch, n + n * k + branch, np.arange(n * k, 3 * n * k)
        moves = [
            np.broadcast_arrays(*move)
            for move in (
                (branch, second, 0.0, 1.0),
                (n * k + branch, second, 1.0, gamma * stay),
                (n * k + branch, third, 0.0, gamma * (1 - stay)),
                (2 * n * k + branch, third, 0.0, gamma),
                (restarting.repeat(n), np.tile(np.arange(n), 2 * n * k), 0.0, (1 - gamma) / n),
            )
        ]
        outcomes = Outcomes.collect(layout.n_pairs, *map(np.concatenate, zip(*moves, strict=True)))
        return MDP.from_outcomes(layout, outcomes, dict.fromkeys(labels[:n], 1 / n))

    @property
    def optimal_policy(self) -> Policy:
        """The policy that takes each first-level state's action of largest p."""
        choices = np.append(self.p.argmax(axis=1), np.zeros(2 * self.p.size, dtype=int))
        return Policy.from_choices(self.mdp.states, self.mdp.actions, choices)

    @property
    def optimal_value(self) -> float:
        """The best gain."""
        return self.value(self.optimal_policy)

    def stationary_distribution(self, policy: Policy) -> Floats:
        """The long-run share of each state: Lemma 5, and Appendix B for a randomised policy."""
        n, gamma, stay = len(self.p), self.gamma, self.p.ravel()
        chosen = stationary_weights(policy, self.mdp.layout)[: stay.size]
        flow = chosen / (n * (2 - gamma) * (1 - gamma * stay))
        first = np.full(n, (1 - gamma) / (n * (2 - gamma)))
        return np.concatenate((first, flow * (1 - gamma), flow * gamma * (1 - stay)))

    def value(self, policy: Policy) -> float:
        """The policy's gain. A second-level state earns gamma p a step."""
        second = self.stationary_distribution(policy)[len(self.p) :][: self.p.size]
        return float(self.gamma * second @ self.p.ravel())

    def loss(self, better: float, worse: float) -> float:
        """The gain lost in one state by the action with p = `worse`: equation (8), corrected."""
        gamma = self.gamma
        scale = len(self.p) * (2 - gamma) * (1 - gamma * better) * (1 - gamma * worse)
        return gamma * (1 - gamma) * (better - worse) / scale


def three_level(
    states: int = 4,
    actions: int = 3,
    gamma: float = 0.9,
    epsilon: float = 1 / 32,
    case: Literal["i", "ii"] = "i",
) -> ThreeLevel:
    """The instance of equation (7), with N = `states` and K = `actions`.

    Every action has p = gamma, but for action (i + 1) mod K of state i, which has
    p' = gamma + epsilon (1 - gamma). In case "ii" the action after that one is better still, with
    p* = gamma + 2 epsilon (1 - gamma). The mixing time is of order 1 / (1 - gamma).
    """
    n = whole_number(states, "The number of first-level states")
    k = whole_number(actions, "The number of actions", least=2)
    gamma, epsilon = between(gamma, "gamma"), between(epsilon, "epsilon", high=0.5)
    if case not in ("i", "ii"):
        raise SurefootError(f'There is no case {case!r}. Pass "i" or "ii".')
    check_size(2 * n * k * (n + 2), MAX_TRANSITIONS, "transitions", "Ask for fewer states.")
    p, state = np.full((n, k), gamma), np.arange(n)
    p[state, (state + 1) % k] += epsilon * (1 - gamma)
    if case == "ii":
        p[state, (state + 2) % k] += 2 * epsilon * (1 - gamma)
    return ThreeLevel(gamma, p)

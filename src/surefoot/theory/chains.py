"""The chains of Xiao et al. (2021), which hide a reward where a logging policy seldom goes.

Their hidden reward is Gaussian. Here it is 1 or -1 with the same mean, as their Remark 1 allows.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from surefoot.model.arrays import Floats, Ints
from surefoot.model.criteria import Average, Criterion, Discounted, FiniteHorizon
from surefoot.model.errors import SurefootError, whole_number
from surefoot.model.labels import Label
from surefoot.model.layout import Layout
from surefoot.model.mdp import MDP
from surefoot.model.outcomes import Outcomes
from surefoot.model.policy import Policy, as_policy
from surefoot.theory.arguments import (
    between,
    logger_weights,
    pair_weights,
    sign_of,
    stationary_weights,
)


@dataclass(frozen=True, eq=False)
class Chain:
    """A combination lock: the state `path[i]` leads on only by the logger's rarest action there.

    Every other move falls into the absorbing state `sink`. The last step earns `mean` on average.
    With a `leak`, the last state instead leads to the absorbing state `goal` with that probability
    and otherwise back to the first, and each step at the goal earns `mean`.
    """

    criterion: Criterion
    layout: Layout
    logger: Floats
    path: Ints
    sink: int
    mean: float
    goal: int | None = None
    leak: float = 0.0

    @property
    def logging_policy(self) -> Policy:
        """The policy that the chain was built against."""
        return self.layout.mixed_policy(self.logger.ravel())

    @property
    def combination(self) -> dict[Label, Label]:
        """{state: action} that opens the lock."""
        return dict(self.layout.labels(pair) for pair in self._keys)

    @cached_property
    def _keys(self) -> Ints:
        locked = self.path if self.goal is None else self.path[:-1]
        return self.layout.find(locked, self.logger[locked].argmin(axis=1))

    @cached_property
    def mdp(self) -> MDP:
        """The model, which starts at the head of the chain."""
        layout, keys = self.layout, self._keys
        # Each pair has two outcomes: the second has probability `chance`.
        successor = np.full((layout.n_pairs, 2), self.sink)
        reward, chance = np.zeros((layout.n_pairs, 2)), np.zeros(layout.n_pairs)
        successor[keys[: len(self.path) - 1], 0] = self.path[1:]
        paying = keys[-1:]
        if self.goal is not None:
            last = layout.pair_state == self.path[-1]
            paying = np.flatnonzero(layout.pair_state == self.goal)
            successor[last], chance[last] = (self.path[0], self.goal), self.leak
            successor[paying] = self.goal
        reward[paying], chance[paying] = (-1.0, 1.0), (1 + self.mean) / 2
        pair, weight = np.arange(layout.n_pairs).repeat(2), np.column_stack((1 - chance, chance))
        columns = pair, successor.ravel(), reward.ravel(), weight.ravel()
        start = {layout.states[self.path[0]]: 1.0}
        return MDP.from_outcomes(layout, Outcomes.collect(layout.n_pairs, *columns), start)

    def reach(self, policy: Policy) -> float:
        """The chance that an episode of `policy` ever gets to the hidden reward."""
        layout, keys = self.layout, self._keys
        if self.goal is None and as_policy(policy).steps > 1:
            return float(prod(pair_weights(policy, layout, t)[key] for t, key in enumerate(keys)))
        opens = float(stationary_weights(policy, layout)[keys].prod())
        if self.goal is None:
            return opens
        return opens * self.leak / (1 - opens + opens * self.leak)

    def value(self, policy: Policy) -> float:
        """The policy's value from the start."""
        return self._prize * self.reach(policy)

    @property
    def optimal_value(self) -> float:
        """The best value: open the lock if the reward is good, and otherwise fall off."""
        return max(self._prize, 0.0)

    @property
    def _prize(self) -> float:
        return self.mean * self.criterion.gamma ** (len(self.path) - 1)


def discounted_chain(
    horizon: int,
    actions: int = 2,
    gamma: float = 0.9,
    sign: int = 1,
    logging_policy: Policy | None = None,
) -> Chain:
    """Theorem 1: the reward `sign` lies behind H + 1 choices, so epsilon is gamma^H / 2.

    A `logging_policy` replaces uniform logging, and brings its own states (at least H + 2) and
    actions. The chain runs through the states in which it is least even (Corollary 2). Any policy
    is within 2 epsilon of the best here, so being nearly optimal does not help it (Corollary 1).
    """
    length = whole_number(horizon, "The horizon", least=0) + 1
    layout, logger, order = _against(logging_policy, length + 1, actions)
    return Chain(Discounted(gamma), layout, logger, order[:length], order[length], sign_of(sign))


def finite_chain(
    horizon: int,
    actions: int = 2,
    epsilon: float = 0.25,
    sign: int = 1,
    logging_policy: Policy | None = None,
) -> Chain:
    """Theorem 2: a noisy reward of mean `sign` 2 epsilon lies behind H choices."""
    criterion, mean = FiniteHorizon(horizon), _noisy_mean(epsilon, sign)
    layout, logger, order = _against(logging_policy, criterion.steps + 1, actions)
    return Chain(criterion, layout, logger, order[: criterion.steps], order[criterion.steps], mean)


def average_chain(
    horizon: int,
    actions: int = 2,
    p: float = 0.01,
    epsilon: float = 0.25,
    sign: int = 1,
    logging_policy: Policy | None = None,
) -> Chain:
    """Theorem 3: after H - 1 choices, a state of gain `sign` 2 epsilon is entered with chance p."""
    length, mean = whole_number(horizon, "The horizon", least=2), _noisy_mean(epsilon, sign)
    layout, logger, order = _against(logging_policy, length + 2, actions)
    sink, goal = order[length : length + 2]
    return Chain(Average(), layout, logger, order[:length], sink, mean, goal, between(p, "p"))


def _noisy_mean(epsilon: float, sign: int) -> float:
    return 2 * between(epsilon, "epsilon", high=0.5) * sign_of(sign)


def _against(policy: Policy | None, states: int, actions: int) -> tuple[Layout, Floats, Ints]:
    """The layout, the logger as `[s, a]`, and the states in rising order of their rarest action."""
    if policy is None:
        layout = Layout.from_labels(states, whole_number(actions, "The number of actions", least=2))
        logger = np.full((states, len(layout.actions)), 1 / len(layout.actions))
    else:
        layout, logger = logger_weights(policy)
    if layout.n_states < states or len(layout.actions) < 2:
        raise SurefootError(
            f"This chain needs {states} states and 2 actions, but the logging policy has "
            f"{layout.n_states} and {len(layout.actions)}. Give it more, or shorten the horizon."
        )
    return layout, logger, np.argsort(logger.min(axis=1), kind="stable")

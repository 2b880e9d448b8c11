"""The self-loop gadget of Xiao et al. (2021), Theorem 4, which is hard even for a simulator."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefoot.model.arrays import Floats
from surefoot.model.criteria import Discounted
from surefoot.model.errors import whole_number
from surefoot.model.layout import Layout
from surefoot.model.mdp import MDP
from surefoot.model.outcomes import Outcomes
from surefoot.model.policy import Policy
from surefoot.theory.arguments import between, sign_of, stationary_weights

_START, _LOOP, _SINK = 0, 1, 2


@dataclass(frozen=True, eq=False)
class SelfLoop:
    """State 0 leads to state 1, which earns 1 a step and stays with probability `stay[action]`.

    Every other move leads to the absorbing state 2.
    """

    criterion: Discounted
    states: int
    stay: Floats

    @cached_property
    def mdp(self) -> MDP:
        """The model, which starts in state 0."""
        layout = Layout.from_labels(self.states, len(self.stay))
        state = layout.pair_state
        advances = np.where(state == _LOOP, self.stay[layout.pair_action], state == _START)
        outcomes = Outcomes.collect(
            layout.n_pairs,
            np.tile(np.arange(layout.n_pairs), 2),
            np.repeat([_LOOP, _SINK], layout.n_pairs),
            np.tile(state == _LOOP, 2) * 1.0,
            np.append(advances, 1 - advances),
        )
        return MDP.from_outcomes(layout, outcomes, _START)

    def value(self, policy: Policy) -> float:
        """gamma / (1 - gamma p), where p is a stationary policy's chance of staying."""
        weights = stationary_weights(policy, self.mdp.layout).reshape(self.states, -1)
        return _loop_value(self.criterion.gamma, float(weights[_LOOP] @ self.stay))

    @property
    def optimal_value(self) -> float:
        """The value of the action that stays longest."""
        return _loop_value(self.criterion.gamma, float(self.stay.max()))


def self_loop(
    states: int = 3, actions: int = 2, gamma: float = 0.9, epsilon: float = 0.1, sign: int = 1
) -> SelfLoop:
    """The gadget in which the last action is at least 2 epsilon better (`sign` 1) or worse (-1)."""
    gamma = between(gamma, "gamma")
    stretch, p_0, largest_epsilon = proof_constants(gamma)
    epsilon = between(epsilon, f"At gamma = {gamma:g}, epsilon", high=largest_epsilon)
    p_1 = p_0 + 4 * epsilon * ((1 - gamma) * stretch / gamma) ** 2
    middle = (_loop_value(gamma, p_0) + _loop_value(gamma, p_1)) / 2
    stay = np.full(whole_number(actions, "The number of actions", least=2), 1 / gamma - 1 / middle)
    stay[-1] = p_1 if sign_of(sign) > 0 else p_0
    return SelfLoop(Discounted(gamma), whole_number(states, "The number of states", least=3), stay)


def proof_constants(gamma: float) -> tuple[float, float, float]:
    """The proof's b and p_0, and the largest epsilon that it allows.

    It works for any b from 1 to (1 - gamma / 2) / (1 - gamma). Its constant has the factor
    (b - 1) / b^4, which is largest at 4/3; for a small gamma we take the middle, as the paper does.
    """
    excess = min(1 / 3, gamma / (4 * (1 - gamma)))
    stretch = 1 + excess
    return (
        stretch,
        1 - excess * (1 - gamma) / gamma,
        gamma * excess / (8 * (1 - gamma) * stretch**2),
    )


def _loop_value(gamma: float, stay: float) -> float:
    return gamma / (1 - gamma * stay)

"""Judging an answer with SciPy alone, so that no solver is taken at its word."""

import numpy as np

import surefoot as sf

ACCURACY = 1e-6
"""The error allowed, per step."""


def tolerance(criterion):
    return ACCURACY / (1 - criterion.gamma) if criterion.gamma < 1 else ACCURACY


def bracket(mdp, gamma, values, actions):
    """A floor under the policy's values and a ceiling over the optimal ones, from any `values`.

    With `gamma` 1 they bound gains.
    """
    first = mdp.layout.state_ptr[:-1]
    relative = values - values[0]
    q_values = mdp.rewards + gamma * (mdp.transitions @ relative)
    low = (q_values[first + actions] - relative).min()
    high = (np.maximum.reduceat(q_values, first) - relative).max()
    if gamma == 1:
        return low, high
    return relative + low / (1 - gamma), relative + high / (1 - gamma)


def backward_values(mdp, steps, actions=None):
    """The optimal values over `steps`, or those of taking `actions[step, state]`."""
    first, values = mdp.layout.state_ptr[:-1], np.zeros(mdp.n_states)
    for step in reversed(range(steps)):
        q_values = mdp.rewards + mdp.transitions @ values
        if actions is None:
            values = np.maximum.reduceat(q_values, first)
        else:
            values = q_values[first + actions[step]]
    return values


def witness(solution):
    """The values and actions from which `bracket` can confirm one of Surefoot's solutions."""
    actions = solution.policy.choices[:, :, 0]
    if isinstance(solution.criterion, sf.FiniteHorizon):
        return solution.values, actions
    return solution.values if solution.bias is None else solution.bias, actions[0]


class Judge:
    """Knows the optimal values to a hundredth of the tolerance."""

    def __init__(self, mdp, criterion):
        self.mdp, self.criterion, self.tol = mdp, criterion, tolerance(criterion)
        if isinstance(criterion, sf.FiniteHorizon):
            self.optimal = backward_values(mdp, criterion.steps)
            return
        guess = witness(sf.solve(mdp, criterion, self.tol / 1000))
        floor, self.optimal = bracket(mdp, criterion.gamma, *guess)
        if np.max(self.optimal - floor) > self.tol / 100:
            raise AssertionError(f"The reference for {mdp}, {criterion}, is not confirmed.")

    def values_are_right(self, values):
        return bool(np.abs(values - self.optimal).max() <= self.tol)

    def policy_is_right(self, values, actions):
        if isinstance(self.criterion, sf.FiniteHorizon):
            floor = backward_values(self.mdp, self.criterion.steps, actions)
        else:
            floor, _ = bracket(self.mdp, self.criterion.gamma, values, actions)
        return bool(np.max(self.optimal - floor) <= 1.01 * self.tol)

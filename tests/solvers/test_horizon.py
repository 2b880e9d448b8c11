"""A horizon's discount and final values, against backward induction in exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import surefoot as sf
from tests.solvers import oracles
from tests.solvers.oracles import distance, pairs_of


def exact_values(mdp, horizon, policy=None):
    rows, rewards = oracles.exact_rows(mdp), oracles.exact_rewards(mdp)
    values = np.array([Fraction(value) for value in horizon.final])
    for step in reversed(range(horizon.steps)):
        q_values = rewards + Fraction(horizon.discount) * (rows @ values)
        if policy is None:
            values = np.maximum.reduceat(q_values, mdp.layout.state_ptr[:-1])
        else:
            values = q_values[pairs_of(policy, mdp, step)]
    return values


@pytest.mark.parametrize(("steps", "discount"), [(1, 0.5), (4, 0.0), (6, 1.0), (40, 0.25)])
def test_every_verb_honours_the_discount_and_the_final_values(steps, discount):
    for seed in range(15):
        mdp = oracles.random_model(seed)
        final = np.random.default_rng(seed).integers(-9, 9, mdp.n_states)
        horizon = sf.FiniteHorizon(steps, discount=discount, final=final)
        solution, truth = sf.solve(mdp, horizon), exact_values(mdp, horizon)
        assert distance(solution.values, truth) <= solution.error_bound < 1e-10
        assert distance(exact_values(mdp, horizon, solution.policy), truth) <= solution.error_bound

        first_actions = sf.Policy.from_dict(dict.fromkeys(mdp.states, 0))
        for policy in (solution.policy, first_actions):
            evaluation = sf.evaluate(policy, mdp, horizon)
            truth = exact_values(mdp, horizon, policy)
            assert distance(evaluation.values, truth) < 1e-10
            assert distance(sf.q_values(mdp, evaluation)[pairs_of(policy, mdp)], truth) < 1e-10

        plain = sf.FiniteHorizon(steps, discount=discount)
        earned = sf.occupancy(solution.policy, mdp, plain) @ mdp.rewards
        assert earned == pytest.approx(sf.evaluate(solution.policy, mdp, plain).value)


def test_final_values_are_costs_in_a_model_of_costs():
    mdp = sf.MDP.from_arrays([np.eye(2)] * 2, [[1, 2]] * 2, start=0, minimise=True)
    horizon = sf.FiniteHorizon(2, discount=0.5, final={0: 40})
    assert sf.solve(mdp, horizon).value == pytest.approx(1 + 0.5 * 2)
    # With no rule in state 0, the worst is to move, and then to come back by state 1's rule.
    evaluation = sf.evaluate({1: 0}, mdp, horizon)
    assert (evaluation.low, evaluation.high) == pytest.approx((2, 2 + 0.5 + 10))


def corridor(width, n_states=6_000):
    """Up to three pairs a state, which mostly lead a little back, so change spreads in a wave."""
    rng = np.random.default_rng(width)
    state_ptr = np.append(0, np.cumsum(rng.integers(1, 4, n_states)))
    state = np.repeat(np.arange(n_states), np.diff(state_ptr))
    pair = np.repeat(np.arange(len(state)), rng.integers(1, width + 1, len(state)))
    target = np.maximum(state[pair] - rng.integers(0, 150, len(pair)), 0)
    target[-1] = 700
    moves = sparse.csr_array((1 / np.bincount(pair)[pair], (pair, target)), (len(state), n_states))
    rewards = np.where((state > 500) & (state < 520), rng.normal(size=len(state)), 0.0)
    return sf.MDP.from_pairs(state_ptr, moves, rewards)


@pytest.mark.parametrize("discount", [1.0, 0.9])
@pytest.mark.parametrize("width", [2, 5, 20])
def test_skipping_the_states_that_cannot_change_gives_plain_induction(width, discount):
    mdp = corridor(width)
    solution = sf.solve(mdp, sf.FiniteHorizon(60, discount=discount))
    truth = achieved = np.zeros(mdp.n_states)
    for step in reversed(range(60)):
        q_values = mdp.rewards + discount * (mdp.transitions @ truth)
        truth = np.maximum.reduceat(q_values, mdp.layout.state_ptr[:-1])
        q_values = mdp.rewards + discount * (mdp.transitions @ achieved)
        achieved = q_values[pairs_of(solution.policy, mdp, step)]
    assert np.abs(solution.values - truth).max() <= solution.error_bound < 1e-9
    assert np.abs(achieved - truth).max() <= solution.error_bound

"""Every criterion against exact arithmetic, with the error bound taken at its word."""

import numpy as np
import pytest

import surefoot as sf
from tests.solvers import oracles
from tests.solvers.oracles import TINY, distance, optimal_values, pairs_of, policy_values

SEEDS = range(60)
ORACLE_ERROR = 1e-40


@pytest.mark.parametrize("gamma", [0.0, 0.5, 0.99, 1 - 1e-8])
def test_discounted(gamma):
    for seed in SEEDS:
        mdp = oracles.random_model(seed)
        solution, truth = sf.solve(mdp, sf.Discounted(gamma)), optimal_values(mdp, gamma)
        achieved = policy_values(mdp, pairs_of(solution.policy, mdp), gamma)
        assert distance(solution.values, truth) <= solution.error_bound, seed
        assert distance(achieved, truth) <= solution.error_bound, seed
        assert solution.error_bound <= 1e-6 * max(3, np.abs(solution.values).max()), seed


def test_average():
    multichain = 0
    for seed in range(3 * len(SEEDS)):
        mdp = oracles.random_model(seed)
        solution, truth = sf.solve(mdp, sf.Average()), TINY * optimal_values(mdp, 1 - TINY)
        pairs = pairs_of(solution.policy, mdp)
        achieved = policy_values(mdp, pairs, 1 - TINY)
        assert distance(solution.values, truth) <= solution.error_bound + ORACLE_ERROR, seed
        assert distance(TINY * achieved, truth) <= solution.error_bound + ORACLE_ERROR, seed
        assert solution.error_bound <= 1e-8, seed
        # Near a discount of 1, the value is gain / (1 - discount) + bias.
        bias = achieved - TINY * policy_values(mdp, pairs, 1 - TINY**2)
        assert solution.bias == pytest.approx(bias.astype(float), rel=1e-6, abs=1e-6), seed
        multichain += np.ptp(solution.values) > 1e-6
    assert multichain >= 10


def test_total():
    solved = refused = 0
    for seed in range(3 * len(SEEDS)):
        rewards = [[0.0, 0.0, 1.0], [0.0, 0.0, -1.0], [0.0, -1.0, 2**-0.5]][seed % 3]
        mdp = oracles.random_model(seed, ends=seed % 5 > 0, rewards=rewards)
        truth = optimal_values(mdp, 1 - TINY)
        if np.abs(truth).max() > 1e30:
            with pytest.raises(sf.SurefootError, match="unbounded"):
                sf.solve(mdp, sf.Total())
            refused += 1
            continue
        solution = sf.solve(mdp, sf.Total())
        achieved = policy_values(mdp, pairs_of(solution.policy, mdp), 1 - TINY)
        assert distance(solution.values, truth) <= solution.error_bound + ORACLE_ERROR, seed
        assert distance(achieved, truth) <= solution.error_bound + ORACLE_ERROR, seed
        assert solution.error_bound <= 1e-6 * max(1, np.abs(solution.values).max()), seed
        solved += 1
    assert min(solved, refused) >= 30


@pytest.mark.parametrize("steps", [1, 2, 12])
def test_finite_horizon(steps):
    for seed in SEEDS:
        mdp = oracles.random_model(seed)
        solution = sf.solve(mdp, sf.FiniteHorizon(steps))
        rows, rewards = oracles.exact_rows(mdp), oracles.exact_rewards(mdp)
        truth = achieved = np.zeros(mdp.n_states, dtype=object)
        for step in reversed(range(steps)):
            truth = np.maximum.reduceat(rewards + rows @ truth, mdp.layout.state_ptr[:-1])
            achieved = (rewards + rows @ achieved)[pairs_of(solution.policy, mdp, step)]
        assert distance(solution.values, truth) <= solution.error_bound < 1e-10, seed
        assert distance(achieved, truth) <= solution.error_bound, seed

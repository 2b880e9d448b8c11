"""Figures from textbooks and papers."""

import numpy as np
import pytest

import surefoot as sf
from benchmarks.certificates.models import icu_sepsis

FOREST = sf.MDP.from_arrays(
    [[[0.1, 0.9, 0], [1, 0, 0]], [[0.1, 0, 0.9], [1, 0, 0]], [[0.1, 0, 0.9], [1, 0, 0]]],
    [[0, 0], [0, 1], [4, 2]],
    start=0,
)


def test_putermans_two_states():
    mdp = sf.MDP.from_pairs([0, 2, 3], [[0.5, 0.5], [0, 1], [0, 1]], [5, 10, -1])
    assert sf.solve(mdp, sf.Discounted(0.95)).values == pytest.approx([-60 / 7, -20])


def test_putermans_inventory():
    next_stock = np.array([[4, 0, 0, 0], [3, 1, 0, 0], [1, 2, 1, 0], [0, 1, 2, 1]]) / 4
    after_ordering = [0, 1, 2, 3, 1, 2, 3, 2, 3, 3]
    rewards = [0, -1, -2, -5, 5, 0, -3, 6, -1, 5]
    mdp = sf.MDP.from_pairs([0, 4, 7, 9, 10], next_stock[after_ordering], rewards)
    solution = sf.solve(mdp, sf.FiniteHorizon(3))
    assert solution.values == pytest.approx(np.array([67, 129, 194, 227]) / 16)
    assert solution.policy.choices[:, :, 0].tolist() == [[3, 0, 0, 0], [2, 0, 0, 0], [0, 0, 0, 0]]


def test_forest_management():
    assert sf.solve(FOREST, sf.Discounted(0.9)).values == pytest.approx([26.244, 29.484, 33.484])
    assert sf.solve(FOREST, sf.Average()).value == pytest.approx(3.24)
    waiting = dict.fromkeys(range(3), 0)
    assert sf.stationary_distribution(waiting, FOREST) == pytest.approx([0.1, 0.09, 0.81])


@pytest.mark.parametrize("criterion", [sf.Discounted(0.9), sf.FiniteHorizon(5), sf.Average()])
def test_occupancy_prices_the_policy(criterion):
    solution = sf.solve(FOREST, criterion)
    visits = sf.occupancy(solution.policy, FOREST, criterion)
    assert visits @ FOREST.rewards == pytest.approx(solution.value)


def test_icu_sepsis():
    """Choudhary, Gupta and Thomas (2024) give 0.78, 0.78 and 0.88."""
    mdp, clinicians = icu_sepsis().mdp, icu_sepsis().practice
    uniform = sf.Policy.from_probabilities(np.full((716, 25), 1 / 25))
    values = [sf.evaluate(policy, mdp, sf.Total()).value for policy in (uniform, clinicians)]
    assert values == pytest.approx([0.780071, 0.781845], abs=1e-6)
    assert sf.solve(mdp, sf.Total()).value == pytest.approx(0.875142, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "value"), [("FrozenLake-v1", 0.542026), ("FrozenLake8x8-v1", 0.414640)]
)
def test_frozen_lake(name, value):
    assert sf.solve(sf.read_model(name), sf.Discounted(0.99)).value == pytest.approx(
        value, abs=1e-6
    )

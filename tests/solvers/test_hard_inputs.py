"""Small inputs on which other solvers hang or are silently wrong."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import surefoot as sf
from benchmarks.solver import models

SWAP = sf.MDP.from_arrays([[[0, 1]], [[1, 0]]], [[1], [0]])


def test_a_periodic_chain():
    assert sf.solve(SWAP, sf.Average()).values == pytest.approx([0.5, 0.5], abs=1e-12)
    assert sf.solve(SWAP, sf.Average()).bias == pytest.approx([0.25, -0.25])
    assert sf.solve(SWAP, sf.Discounted(0.999999)).values[0] == pytest.approx(500000.25, abs=1e-3)


def test_a_choice_between_absorbing_states():
    stay = np.eye(3)
    mdp = sf.MDP.from_arrays([stay[1:], stay[[1, 1]], stay[[2, 2]]], [[0, 0], [0, 0], [1, 1]])
    solution = sf.solve(mdp, sf.Average())
    assert solution.values == pytest.approx([1, 0, 1], abs=1e-12)
    assert solution.policy.to_dict()[0] == 1


def test_a_rare_move_that_pays_in_the_long_run():
    moves = [[[1, 0], [0.9999, 0.0001]], [[0, 1], [0, 1]]]
    solution = sf.solve(sf.MDP.from_arrays(moves, [[0.45, 0], [1, 1]]), sf.Discounted(0.9999))
    assert solution.values[0] == pytest.approx(4999.75, abs=1e-3)
    assert solution.policy.to_dict()[0] == 1


@pytest.mark.parametrize("reward", [1.0, 0.0, -3.0, 1e290, 1e-290])
def test_ties_under_constant_rewards(reward):
    mdp = sf.MDP.from_arrays([[[0.1, 0.9], [0.2, 0.8]]] * 2, np.full((2, 2), reward))
    values = sf.solve(mdp, sf.Discounted(0.9)).values
    assert values == pytest.approx([10 * reward] * 2, rel=1e-12, abs=0)


def test_a_row_that_is_short_by_rounding_is_rescaled():
    mdp = sf.MDP.from_arrays([[[0.5, 0.5 - 1e-7], [0.5, 0.5]]] * 2, [[1, 0.9995]] * 2)
    solution = sf.solve(mdp, sf.Discounted(0.9999))
    assert solution.policy.to_dict() == {0: 0, 1: 0}
    assert solution.value == pytest.approx(10_000)


@pytest.mark.parametrize(("row", "reward"), [([0.5, 0.5], np.nan), ([0.25, 0.25], 0.0)])
def test_a_bad_pair_is_named(row, reward):
    with pytest.raises(sf.SurefootError, match=r"[Ss]tate 1, action 0"):
        sf.MDP.from_arrays([[[1, 0]], [row]], [[0], [reward]])


def test_memory_follows_the_entries():
    sf.solve(models.garnet(300, 2, 3), sf.Discounted(0.9))
    mdp = models.garnet(50_000, 2, 3)
    tracemalloc.start()
    solution = sf.solve(mdp, sf.Discounted(0.9))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert solution.error_bound < 1e-7
    assert peak < 200 * mdp.transitions.nnz


def test_two_large_closed_sets_with_a_discount_near_one():
    """Plain sweeps cannot part their gains, and LU factors of random rows would fill in."""
    part = models.garnet(5_000, 3, 4)
    matrix = sparse.block_diag([part.transitions] * 2, format="csr")
    rewards = np.append(part.rewards, part.rewards / 2)
    solution = sf.solve(
        sf.MDP.from_pairs(3 * np.arange(10_001), matrix, rewards), sf.Discounted(1 - 1e-8)
    )
    assert solution.method == "Krylov policy iteration"
    assert solution.values[:5_000] == pytest.approx(2 * solution.values[5_000:], rel=1e-9)


def test_a_tolerance_that_rounding_forbids_is_refused():
    with pytest.raises(sf.SurefootError, match="tol"):
        sf.solve(models.garnet(20, 2, 3), sf.Discounted(0.9), tol=1e-30)

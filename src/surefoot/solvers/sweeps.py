"""Kernels that apply the Bellman operator."""

import numpy as np
from numba import uint64

from surefoot.model.arrays import Floats
from surefoot.solvers.jit import inlined, kernel, summing_kernel
from surefoot.solvers.problem import Indices, Rows


@inlined
def expectation(rows: Rows, row: int, values: Floats) -> float:
    """The mean of `values` over a row's successors."""
    total = 0.0
    for entry in range(uint64(rows.ptr[row]), uint64(rows.ptr[row + uint64(1)])):
        total += rows.probability[entry] * values[rows.successor[entry]]
    return total


@kernel
def best_rewards(state_ptr: Indices, rewards: Floats, best: Floats, pairs: Indices) -> None:
    """The backup of zero values, which needs no transitions."""
    for state in range(len(best)):
        choice = state_ptr[state]
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            if rewards[pair] > rewards[choice]:
                choice = pair
        best[state], pairs[state] = rewards[choice], choice


@summing_kernel
def backup(
    state_ptr: Indices,
    rows: Rows,
    rewards: Floats,
    gamma: float,
    values: Floats,
    best: Floats,
    pairs: Indices,
    first: int,
    last: int,
) -> None:
    """For states `first:last`, the best r + gamma P v and the first pair that attains it."""
    for state in range(uint64(first), uint64(last)):
        top, choice = -np.inf, uint64(state_ptr[state])
        for pair in range(uint64(state_ptr[state]), uint64(state_ptr[state + uint64(1)])):
            value = rewards[pair] + gamma * expectation(rows, pair, values)
            choice = pair if value > top else choice
            top = value if value > top else top
        best[state], pairs[state] = top, choice


@kernel
def advantages(
    state_ptr: Indices, rows: Rows, ending: Floats, rewards: Floats, gamma: float, values: Floats
) -> tuple[Floats, Floats]:
    """Each pair's r + gamma P v - v, and the total size of the terms that were added up.

    Summing differences between values makes the rounding depend on how far a pair moves the
    value, not on how large the value is.
    """
    advantage, size = np.empty(len(rewards)), np.empty(len(rewards))
    for state in range(len(values)):
        own = values[state]
        for pair in range(uint64(state_ptr[state]), uint64(state_ptr[state + 1])):
            drift = spread = 0.0
            for entry in range(uint64(rows.ptr[pair]), uint64(rows.ptr[pair + uint64(1)])):
                step = rows.probability[entry] * (values[rows.successor[entry]] - own)
                drift += step
                spread += abs(step)
            lost = (1 - gamma + gamma * ending[pair]) * own
            advantage[pair] = rewards[pair] + gamma * drift - lost
            size[pair] = abs(rewards[pair]) + spread + abs(lost)
    return advantage, size

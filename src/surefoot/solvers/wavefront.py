"""A first guess at the values of a model in which a far goal must be reached.

Policy iteration would carry news of the goal only a few states further each time. Here it spreads
outwards in one go, with Gauss-Seidel sweeps confined to the states just behind its front.
"""

import numpy as np
from numba import uint64

from surefoot.model.arrays import Floats
from surefoot.solvers.graph import Graph
from surefoot.solvers.jit import fused_kernel, kernel
from surefoot.solvers.problem import Indices, Problem, Rows

_MOST_ENTRIES_PER_STATE = 64
"""With more, no state is many moves from any other."""
_MOST_LAYERS_SWEPT = 40
_STATES_PER_CALL = 500_000


def spread_from_goal(problem: Problem, gamma: float, tol: float) -> Floats | None:
    """Values relative to the best absorbing state, or to the end. None if there is neither."""
    if problem.n_entries > _MOST_ENTRIES_PER_STATE * problem.n_states:
        return None
    prizes = _absorbing_rewards(problem.state_ptr, problem.rows, problem.rewards)
    if problem.can_end:
        gain, values = 0.0, np.full(problem.n_states, np.nan)
        goals = np.unique(problem.pair_state[problem.ending > 0])
    elif np.isnan(prizes).all():
        return None
    else:
        gain = np.nanmax(prizes)
        goals, values = np.flatnonzero(prizes == gain), (prizes - gain) / (1 - gamma)
    order, layer_ptr = Graph(problem).layers(goals)
    model = problem.state_ptr, problem.rows, problem.ending, problem.rewards
    # Empty layers at the end let the last real ones settle like the others.
    layer_ptr = np.pad(layer_ptr, _MOST_LAYERS_SWEPT, mode="edge")
    layer, settled = _MOST_LAYERS_SWEPT, 0
    while layer < len(layer_ptr):
        layer, settled = _advance(
            *model, gain, gamma, tol, values, order, layer_ptr, layer, settled
        )
    return np.nan_to_num(values, nan=0.0)


@kernel
def _absorbing_rewards(state_ptr: Indices, rows: Rows, rewards: Floats) -> Floats:
    """The best reward of each state that cannot be left, and NaN for the others."""
    prizes = np.full(len(state_ptr) - 1, np.nan)
    for state in range(len(prizes)):
        entry, end = np.int64(rows.ptr[state_ptr[state]]), rows.ptr[state_ptr[state + 1]]
        while entry < end and rows.successor[entry] == state:
            entry += 1
        if entry == end:
            prizes[state] = rewards[state_ptr[state] : state_ptr[state + 1]].max()
    return prizes


@fused_kernel
def _advance(
    state_ptr: Indices,
    rows: Rows,
    ending: Floats,
    rewards: Floats,
    gain: float,
    gamma: float,
    tol: float,
    values: Floats,
    order: Indices,
    layer_ptr: Indices,
    layer: int,
    settled: int,
) -> tuple[int, int]:
    """Add layers one by one, sweeping all that have not settled, for a fraction of a second.

    A move to a state that has no value yet, marked NaN, counts as staying put.
    """
    done = 0
    while layer < len(layer_ptr) and done < _STATES_PER_CALL:
        first, last = max(settled, layer_ptr[layer - _MOST_LAYERS_SWEPT]), layer_ptr[layer]
        settled = last
        for position in range(first, last):
            state, best = order[position], -np.inf
            old, values[state] = values[state], np.nan
            for pair in range(uint64(state_ptr[state]), uint64(state_ptr[state + uint64(1)])):
                ahead, leaving = 0.0, ending[pair]
                for entry in range(uint64(rows.ptr[pair]), uint64(rows.ptr[pair + uint64(1)])):
                    value = values[rows.successor[entry]]
                    if not np.isnan(value):
                        ahead += rows.probability[entry] * value
                        leaving += rows.probability[entry]
                worth = (rewards[pair] - gain + gamma * ahead) / (1 - gamma + gamma * leaving)
                best = max(best, worth)
            values[state] = best
            if not abs(best - old) <= tol:
                settled = min(settled, position)
        layer, done = layer + 1, done + last - first
    return layer, settled

"""An order of states in which a policy mostly moves to earlier ones, however they were numbered."""

import numpy as np
from numba import uint64

from surefoot.model.arrays import Floats, Ints
from surefoot.solvers.jit import inlined, kernel
from surefoot.solvers.problem import Indices, Problem, Rows

_LEVELS = 16
_PLACED = _LEVELS + 1


def downstream_first(problem: Problem, pairs: Indices) -> Indices:
    """Greedily place next the state whose moves are likeliest to end, or reach a placed state."""
    arrivals = _arrivals(problem.rows, problem.ending, pairs)
    return _place(*arrivals)


@kernel
def _arrivals(rows: Rows, ending: Floats, pairs: Indices) -> tuple[Rows, Floats, Floats]:
    """The chain's jumps by destination, each state's chance to end instead, and its inflow."""
    size = len(pairs)
    ptr, inflow, ends = np.zeros(size + 2, dtype=np.uint32), np.zeros(size), np.zeros(size)
    for pair in pairs:
        for entry in range(uint64(rows.ptr[pair]), uint64(rows.ptr[pair + 1])):
            ptr[rows.successor[entry] + uint64(2)] += 1
            inflow[rows.successor[entry]] += rows.probability[entry]
    for state in range(size):
        ptr[state + 2] += ptr[state + 1]
    origin, chance = np.empty(ptr[-1], dtype=np.uint32), np.empty(ptr[-1], dtype=np.float32)
    for state, pair in enumerate(pairs):
        moves, leaving = range(uint64(rows.ptr[pair]), uint64(rows.ptr[pair + 1])), ending[pair]
        for entry in moves:
            leaving += rows.probability[entry] * (rows.successor[entry] != state)
        scale = 1 / max(leaving, 1e-30)
        ends[state] = ending[pair] * scale if leaving else 1.0
        for entry in moves:
            target = rows.successor[entry] + uint64(1)
            origin[ptr[target]], chance[ptr[target]] = state, rows.probability[entry] * scale
            ptr[target] += 1
    return Rows(ptr, origin, chance), ends, inflow


@kernel
def _place(arrivals: Rows, share: Floats, inflow: Floats) -> Indices:
    """`share` is the chance of a jump to a placed state. A queue serves each level of it."""
    size = len(share)
    order, level = np.empty(size, dtype=np.uint32), np.zeros(size, dtype=np.uint8)
    queues = np.empty((_LEVELS + 1, size + 1), dtype=np.uint32)
    heads, tails = np.zeros(_LEVELS + 1, dtype=np.uint32), np.zeros(_LEVELS + 1, dtype=np.uint32)
    # Where nothing leads to a placed state, the order starts afresh, first at the busiest.
    queues[0, 0], queues[0, 1:], tails[0] = inflow.argmax(), np.arange(size), size + 1
    for state in range(size):
        _promote(state, share[state], level, queues, tails)
    for position in range(size):
        top = _LEVELS
        while heads[top] == tails[top] or level[queues[top, heads[top]]] == _PLACED:
            if heads[top] == tails[top]:
                top -= 1
            else:
                heads[top] += 1
        order[position] = state = queues[top, heads[top]]
        level[state] = _PLACED
        for entry in range(uint64(arrivals.ptr[state]), uint64(arrivals.ptr[state + 1])):
            origin = arrivals.successor[entry]
            share[origin] += arrivals.probability[entry]
            _promote(origin, share[origin], level, queues, tails)
    return order


@inlined
def _promote(state: int, share: float, level: Ints, queues: Indices, tails: Indices) -> None:
    new = int(min(share * (_LEVELS - 1) + 1.000001, _LEVELS)) if share > 0 else 0
    if new > level[state]:
        level[state], queues[new, tails[new]] = new, state
        tails[new] += 1

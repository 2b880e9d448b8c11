"""Which states' values can still change in backward induction, by windows of consecutive states.

A backup of values that did not change gives what it gave before, so it can be skipped.
"""

from functools import cached_property

import numpy as np
from numba import uint64
from scipy import sparse

from surefoot.model.arrays import Floats, Ints
from surefoot.solvers.jit import comparing_kernel, kernel
from surefoot.solvers.problem import Indices, Problem, Rows, indices

WINDOW = 256
_MOST_READ = 32
"""A window that leads to more others than this is taken to lead to all."""


class Windows:
    """`stale` lists the windows that the next backup must cover."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        count = -(-problem.n_states // WINDOW)
        self.stale = self._every = np.arange(count, dtype=np.uint32)
        self._sizes, self._has_changed = np.zeros(count), np.zeros(count + 1)

    @cached_property
    def _reads(self) -> sparse.csr_array:
        """Which windows each one leads to. The last column stands for all."""
        problem, count = self._problem, len(self._every)
        reads = Rows.blank(count, count * (_MOST_READ + 1))
        reads.probability[:] = 1.0
        _find_reads(problem.state_ptr, problem.rows, reads)
        return reads.matrix(count + 1)

    def advance(self, values: Floats, best: Floats) -> tuple[float, float, float]:
        """Replace `values` by `best`. Returns the least and greatest change, and the largest size."""
        self._has_changed[:] = 0.0
        low, high = _advance(values, best, self.stale, self._has_changed, self._sizes)
        if len(self.stale) < len(self._every):
            low, high = min(low, 0.0), max(high, 0.0)
        return low, high, float(self._sizes.max())

    def narrowed(self) -> Indices:
        """The windows that lead to one that has just changed; or all, if nearly all have."""
        self.stale = self._every
        if self._has_changed.sum() < 0.8 * len(self._every):
            self._has_changed[-1] = 1.0
            self.stale = indices(np.flatnonzero(self._reads @ self._has_changed))
        return self.stale


@kernel
def _find_reads(state_ptr: Indices, rows: Rows, reads: Rows) -> None:
    count, slot = len(reads.ptr) - 1, 0
    last_reader = np.full(count, -1)
    for window in range(count):
        first, last = window * WINDOW, min((window + 1) * WINDOW, len(state_ptr) - 1)
        for entry in range(uint64(rows.ptr[state_ptr[first]]), uint64(rows.ptr[state_ptr[last]])):
            read = rows.successor[entry] // uint64(WINDOW)
            if last_reader[read] != window:
                is_full = slot - reads.ptr[window] == _MOST_READ
                last_reader[read], reads.successor[slot] = window, count if is_full else read
                slot += 1
                if is_full:
                    break
        reads.ptr[window + 1] = slot


@comparing_kernel
def _advance(
    values: Floats, best: Floats, windows: Indices, has_changed: Floats, sizes: Floats
) -> tuple[float, float]:
    least, most = np.inf, -np.inf
    for window in windows:
        low, high, size = np.inf, -np.inf, 0.0
        for state in range(uint64(window * WINDOW), uint64(min((window + 1) * WINDOW, len(best)))):
            change, values[state] = best[state] - values[state], best[state]
            low, high, size = min(low, change), max(high, change), max(size, abs(best[state]))
        has_changed[window], sizes[window] = low != 0 or high != 0, size
        least, most = min(least, low), max(most, high)
    return least, most


@kernel
def look_up(pair_action: Ints, pairs: Indices, windows: Indices, actions: Ints) -> None:
    """Set the actions of the given windows to those of their pairs."""
    for window in windows:
        for state in range(uint64(window * WINDOW), uint64(min((window + 1) * WINDOW, len(pairs)))):
            actions[state] = pair_action[pairs[state]]

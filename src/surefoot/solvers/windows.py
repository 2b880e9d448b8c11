"""Which states' values can still change in backward induction, by windows of consecutive states.

A backup of values that did not change gives what it gave before, so it can be skipped.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import uint64

from surefoot.model.arrays import Bools, Floats
from surefoot.solvers.jit import inlined, kernel
from surefoot.solvers.problem import Indices, Problem, Rows

WINDOW = 256
_MOST_READ = 64
"""A window that leads to more others than this is always backed up."""


class Changes(NamedTuple):
    """For each window: the least and greatest change of its last step, and its largest value."""

    low: Floats
    high: Floats
    size: Floats


class Windows:
    """`stale` lists the windows that the next step must cover. The others have no change."""

    def __init__(self, problem: Problem) -> None:
        self._problem, count = problem, -(-problem.n_states // WINDOW)
        self.stale = self._every = np.arange(count, dtype=np.uint32)
        self.changes = Changes(np.zeros(count), np.zeros(count), np.zeros(count))

    @property
    def are_all_stale(self) -> bool:
        """Whether the next step skips nothing."""
        return len(self.stale) == len(self._every)

    @property
    def stale_entries(self) -> int:
        """About how many entries the next step reads."""
        return self._problem.n_entries * len(self.stale) // len(self._every)

    @cached_property
    def _reads(self) -> tuple[Indices, Indices]:
        return _find_reads(self._problem.state_ptr, self._problem.rows, len(self._every))

    def extremes(self) -> tuple[float, float, float]:
        """The least and greatest change of the last step, and the largest value."""
        return _extremes(self.changes)

    def narrow(self) -> None:
        """Keep the windows that changed or lead to one that did; or all, if nearly all changed."""
        has_changed = self.changes.low != 0
        has_changed |= self.changes.high != 0
        self.stale = self._every
        if np.count_nonzero(has_changed) < 0.8 * len(has_changed):
            self.stale = _readers(*self._reads, has_changed)


@inlined
def note_changes(
    changes: Changes, window: int, values: Floats, best: Floats, start: int, stop: int
) -> None:
    """Record how a window's states `start:stop` change from `values` to `best`."""
    low, high, size = np.inf, -np.inf, 0.0
    for state in range(start, stop):
        change = best[state] - values[state]
        low, high, size = min(low, change), max(high, change), max(size, abs(best[state]))
    changes.low[window], changes.high[window], changes.size[window] = low, high, size


@kernel
def _extremes(changes: Changes) -> tuple[float, float, float]:
    low, high, size = np.inf, -np.inf, 0.0
    for window in range(len(changes.low)):
        low, high = min(low, changes.low[window]), max(high, changes.high[window])
        size = max(size, changes.size[window])
    return low, high, size


@kernel
def _find_reads(state_ptr: Indices, rows: Rows, count: int) -> tuple[Indices, Indices]:
    """The windows that each one leads to, up to one more than the most."""
    ptr, reads = np.zeros(count + 1, np.uint32), np.empty(count * (_MOST_READ + 1), np.uint32)
    last_reader, slot = np.full(count, -1), 0
    for window in range(count):
        first, last = window * WINDOW, min((window + 1) * WINDOW, len(state_ptr) - 1)
        for entry in range(uint64(rows.ptr[state_ptr[first]]), uint64(rows.ptr[state_ptr[last]])):
            read = rows.successor[entry] // uint64(WINDOW)
            if last_reader[read] != window:
                last_reader[read], reads[slot] = window, read
                slot += 1
                if slot - ptr[window] > _MOST_READ:
                    break
        ptr[window + 1] = slot
    return ptr, reads


@kernel
def _readers(ptr: Indices, reads: Indices, has_changed: Bools) -> Indices:
    stale, count = np.empty(len(has_changed), np.uint32), 0
    for window in range(len(has_changed)):
        is_stale = has_changed[window] or ptr[window + 1] - ptr[window] > _MOST_READ
        for entry in range(uint64(ptr[window]), uint64(ptr[window + 1])):
            is_stale |= has_changed[reads[entry]]
        stale[count] = window
        count += is_stale
    return stale[:count]

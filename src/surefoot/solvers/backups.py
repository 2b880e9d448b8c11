"""The Bellman operator, applied again and again to values that change less and less."""

import numpy as np

from surefoot.model.arrays import Floats
from surefoot.solvers import sweeps
from surefoot.solvers.problem import Problem
from surefoot.solvers.threads import over_states

_FEWEST_ENTRIES_TO_PRUNE = 20_000
_FEWEST_SKIPPABLE_PER_STATE = 30
_LONGEST_SHORT_ROW = 6
_MOST_LIFT = 1e3
"""As a multiple of the values. Past it, ceilings lose too many digits to be of use."""


def pruning_pays(problem: Problem) -> bool:
    """Whether rows are so many or long that ceilings on them are worth keeping."""
    entries = problem.n_entries
    skippable = entries / problem.n_states - entries / problem.n_pairs
    return entries >= _FEWEST_ENTRIES_TO_PRUNE and skippable >= _FEWEST_SKIPPABLE_PER_STATE


class Backups:
    """Holds `best`, the latest backup, and the greedy `pairs`. The first is that of zero values.

    If no value has risen by more than d since a row was read, its own value has risen by at most
    gamma d. Where rows are many or long, that spares reading most of them again.
    """

    def __init__(self, problem: Problem, gamma: float) -> None:
        self._problem, self._gamma = problem, gamma
        self.best = np.empty(problem.n_states)
        self.pairs = np.empty(problem.n_states, dtype=np.uint32)
        sweeps.best_rewards(problem.state_ptr, problem.rewards, self.best, self.pairs)
        self._ceilings = problem.rewards.copy() if pruning_pays(problem) else None
        self._lift = self._size = 0.0
        is_short = problem.n_entries <= _LONGEST_SHORT_ROW * problem.n_pairs
        self._sweep = sweeps.short_backup if is_short else sweeps.backup

    def apply(self, values: Floats, rise: float) -> None:
        """Back up `values`, none of which is more than `rise` above the last call's."""
        problem = self._problem
        given = problem.state_ptr, problem.rows, problem.rewards, self._gamma, values
        arguments, sizes = (*given, self.best, self.pairs), (problem.n_states, problem.n_entries)
        if self._ceilings is None:
            over_states(self._sweep, arguments, *sizes)
        else:
            self._raise(self._ceilings, values, max(rise, 0.0) if problem.can_end else rise)
            over_states(sweeps.pruned_backup, (*arguments, self._ceilings, self._lift), *sizes)

    def apply_between(self, values: Floats, first: int, last: int) -> None:
        """Back up `values` for states `first:last` alone. It is not for use where pruning pays."""
        problem = self._problem
        given = problem.state_ptr, problem.rows, problem.rewards, self._gamma, values
        self._sweep(*given, self.best, self.pairs, first, last)

    def _raise(self, ceilings: Floats, values: Floats, rise: float) -> None:
        before, self._size = self._size, float(np.abs(values).max() + np.abs(self.best).max())
        largest = before + self._size + abs(self._lift) + abs(rise)
        self._lift += self._gamma * rise + 2 * self._problem.precision * largest
        if not abs(self._lift) <= _MOST_LIFT * self._size:
            ceilings[:], self._lift = np.inf, 0.0

"""A finite horizon, by backward induction."""

import math

import numpy as np

from surefoot.model.arrays import Floats, Ints
from surefoot.model.limits import MAX_STEPS_TIMES_STATES, check_size
from surefoot.solvers import slots, sweeps
from surefoot.solvers.backups import Backups, pruning_pays
from surefoot.solvers.problem import EPSILON, Answer, Problem
from surefoot.solvers.progress import progress_bar
from surefoot.solvers.threads import over_states
from surefoot.solvers.windows import WINDOW, Windows, look_up

_FEWEST_STEPS_FOR_SLOTS = 20
_FEWEST_STATES_FOR_SLOTS = 2_000
_MOST_SLOTS = 64


def solve_finite(
    problem: Problem,
    steps: int,
    pair_action: Ints | None = None,
    tol: float | None = None,
    *,
    discount: float = 1.0,
    final: Floats | None = None,
    every_step: bool = False,
) -> Answer:
    """The values at step 0. Given `pair_action`, `pairs` holds the action by step and state.

    If a step adds between a and b to every value, then the step before adds between discount
    times each, optimally or by repeating that step's rule. Induction stops once this settles the
    rest to within `tol` or rounding; with `every_step`, only once nothing changes at all.
    """
    kept = 0 if pair_action is None else steps
    size = kept * problem.n_states
    check_size(size, MAX_STEPS_TIMES_STATES, "steps times states", "Use a discount.")
    actions = np.empty((kept, problem.n_states), dtype=np.int32)
    induction, rule = _Induction(problem, discount, steps), np.empty(problem.n_states, np.int32)
    backups, windows, values = induction.backups, induction.windows, induction.values
    error = largest = 0.0
    with progress_bar("Solving", steps, "step") as bar, np.errstate(all="ignore"):
        if final is not None and final.any():
            values[:], largest = final, float(np.abs(final).max())
            backups.apply(values, float(final.max()))
        for left in reversed(range(steps)):
            before, (low, high, largest) = largest, windows.advance(values, backups.best)
            low, high = problem.with_ending(low, high)
            rounding = 4 * problem.precision * max(before, largest) + 2 * problem.reward_error
            error = discount * error + rounding
            repeats = _discounted_count(left, discount)
            rest = repeats * (high - low + rounding + 16 * EPSILON * max(-low, high))
            is_settled = high - low <= rounding / 4 or error + rest <= (tol or 0)
            if every_step:
                is_settled = high == low == 0
            if pair_action is not None:
                look_up(pair_action, backups.pairs, windows.stale, rule)
                actions[left] = rule
            if is_settled or not left or not np.isfinite(error):
                break
            induction.back_up(high)
            bar.update()
    if left and not problem.can_end:
        values += repeats * (low + high) / 2
    if pair_action is None:
        return Answer(values, backups.pairs, error + rest, "backward induction")
    actions[:left] = actions[left]
    return Answer(values, actions, error + rest, "backward induction")


class _Induction:
    """The values so far, and the quickest way to back them up."""

    def __init__(self, problem: Problem, discount: float, steps: int) -> None:
        self._problem, self._discount = problem, discount
        self.backups, self.windows = Backups(problem, discount), Windows(problem)
        self.values, self._slots = np.zeros(problem.n_states), None
        is_long = steps >= _FEWEST_STEPS_FOR_SLOTS and problem.n_states >= _FEWEST_STATES_FOR_SLOTS
        if is_long and problem.has_short_rows and np.diff(problem.state_ptr).max() <= _MOST_SLOTS:
            self._slots = slots.Slots.of(problem)
            if discount == 1:
                self.values = self._slots.extended[:-2]

    def back_up(self, rise: float) -> None:
        """Back up the values, none of which has just risen by more than `rise`."""
        problem, best, pairs = self._problem, self.backups.best, self.backups.pairs
        if self._slots is None and pruning_pays(problem):
            self.backups.apply(self.values, rise)
            return
        stale = self.windows.narrowed()
        sizes = len(stale), problem.n_entries * len(stale) * WINDOW // problem.n_states
        if self._slots is None:
            given = problem.state_ptr, problem.rows, problem.rewards, self._discount, self.values
            over_states(sweeps.backup_windows, (*given, best, pairs, stale), *sizes)
            return
        if self._discount < 1:
            np.multiply(self.values, self._discount, out=self._slots.extended[:-2])
        over_states(slots.backup, (self._slots, best, pairs, stale), *sizes)


def _discounted_count(steps: int, discount: float) -> float:
    """The sum of discount^t for t from 1 to `steps`."""
    if discount in (0, 1):
        return steps * discount
    return -discount * math.expm1(steps * math.log(discount)) / (1 - discount)

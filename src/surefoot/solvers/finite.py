"""A finite horizon, by backward induction."""

import numpy as np

from surefoot.model.arrays import Ints
from surefoot.model.limits import MAX_STEPS_TIMES_STATES, check_size
from surefoot.solvers import sweeps
from surefoot.solvers.problem import Answer, Problem


def solve_finite(problem: Problem, steps: int, pair_action: Ints | None = None) -> Answer:
    """The values at step 0. Given `pair_action`, `pairs` holds the action by step and state."""
    size = problem.n_states
    kept = 0 if pair_action is None else steps
    check_size(kept * size, MAX_STEPS_TIMES_STATES, "steps times states", "Use a discount.")
    actions = np.empty((kept, size), dtype=np.int32)
    values, best, pairs = np.zeros(size), np.empty(size), np.empty(size, dtype=np.uint32)
    error = 0.0
    for step in reversed(range(steps)):
        sweeps.backup(
            problem.state_ptr, problem.rows, problem.rewards, 1.0, values, best, pairs, 0, size
        )
        values, best = best, values
        error += 4 * problem.precision * float(np.abs(values).max()) + 2 * problem.reward_error
        if pair_action is not None:
            actions[step] = pair_action[pairs]
    return Answer(values, pairs if pair_action is None else actions, error, "backward induction")

"""Evaluating a policy by plain sweeps, which is quickest where its chain mixes fast."""

import numpy as np
from numba import uint64

from surefoot.model.arrays import Floats
from surefoot.solvers.jit import fused_kernel, kernel
from surefoot.solvers.problem import Indices, Problem, Rows
from surefoot.solvers.sweeps import expectation, fetch_ahead
from surefoot.solvers.threads import over_states

_MOST_SWEEPS = 40
_SWEEPS_TO_JUDGE = 6
_LONGEST_COPIED_ROW = 32


class Jacobi:
    """Sums the series r + gamma P r + ..., dropping the part that is the same in every state."""

    method = "modified policy iteration"
    forcing = 0.03

    def __init__(self, problem: Problem, gamma: float) -> None:
        self._problem, self._gamma = problem, gamma
        # Short rows scattered through memory are slow to read, so a policy's are copied together.
        are_short = problem.n_entries <= _LONGEST_COPIED_ROW * problem.n_pairs
        is_scattered = are_short and problem.n_pairs > 2 * problem.n_states
        self._copy = problem.room_for_a_policy() if is_scattered else None

    def solve(self, pairs: Indices, rewards: Floats, tol: float) -> Floats | None:
        """Values whose residual has a span within `tol`, or None if that would take too long."""
        problem, rows = self._problem, self._problem.rows
        if self._copy:
            _gather(rows, pairs, self._copy)
            rows, pairs = self._copy, np.arange(problem.n_states, dtype=np.uint32)
        work = problem.n_entries * problem.n_states // problem.n_pairs
        total, term, following = rewards.copy(), rewards.copy(), np.empty_like(rewards)
        spans = []
        for done in range(1, _MOST_SWEEPS):
            level = 0.0 if problem.can_end else term[0]
            arguments = rows, pairs, self._gamma, level, term, following, total
            ranges = over_states(_sweep, arguments, problem.n_states, work)
            term, following = following, term
            spans.append(problem.span(min(ranges)[0], max(high for _, high in ranges)))
            if spans[-1] <= tol:
                return total
            if done >= _SWEEPS_TO_JUDGE:
                rate = min(spans[-1] / spans[-3], 1.0) ** 0.5
                if not spans[-1] * rate ** (_MOST_SWEEPS - done) <= tol:
                    break
        return None


@fused_kernel
def _sweep(
    rows: Rows,
    pairs: Indices,
    gamma: float,
    level: float,
    term: Floats,
    following: Floats,
    total: Floats,
    first: int,
    last: int,
) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for state in range(uint64(first), uint64(last)):
        following[state] = value = gamma * (expectation(rows, uint64(pairs[state]), term) - level)
        total[state] += value
        low, high = min(low, value), max(high, value)
    return low, high


@kernel
def _gather(rows: Rows, pairs: Indices, copy: Rows) -> None:
    slot = uint64(0)
    for state in range(uint64(len(pairs))):
        fetch_ahead(rows, pairs, state, len(pairs))
        entry, end = uint64(rows.ptr[pairs[state]]), uint64(rows.ptr[pairs[state] + uint64(1)])
        while entry < end:
            copy.successor[slot] = rows.successor[entry]
            copy.probability[slot] = rows.probability[entry]
            entry, slot = entry + uint64(1), slot + uint64(1)
        copy.ptr[state + uint64(1)] = slot

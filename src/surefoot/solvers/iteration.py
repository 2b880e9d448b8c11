"""Policy iteration, the engine behind every criterion but the finite horizon."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from surefoot.solvers import elimination, sweeps
from surefoot.solvers.problem import Problem

NEARLY_ONE = 1 - 2.0**-36
"""A discount that stands in for 1 while keeping the value of every policy finite."""


class PolicyIteration:
    """Improves `values` and `pairs` until the Bellman residual is nearly constant."""

    def __init__(self, problem: Problem, gamma: float) -> None:
        self.problem, self.gamma = problem, gamma
        self.values = np.zeros(problem.n_states)
        self.residual = np.empty(problem.n_states)
        self.pairs = np.empty(problem.n_states, dtype=np.uint32)
        self.method = "policy iteration"
        sweeps.best_rewards(problem.state_ptr, problem.rewards, self.residual, self.pairs)
        self._measure()

    def _measure(self) -> None:
        low, high = float(self.residual.min()), float(self.residual.max())
        if self.problem.can_end:
            low, high = min(low, 0.0), max(high, 0.0)
        self.size = float(np.abs(self.values).max())
        self.rounding = self.problem.precision * (self.size + max(-low, high))
        slack = self.rounding + self.problem.reward_error
        self.span, self.low, self.high = high - low, low - slack, high + slack

    def run(self, target: float, *, while_fast: bool = False) -> bool:
        """Iterate."""
        problem = self.problem
        for _ in range(200 + problem.n_states):
            if self.high - self.low <= target or not self.span > self.rounding:
                break
            right = self.residual - (0 if problem.can_end else self.residual.mean())
            if problem.n_states <= 200:
                table = elimination.factorise(problem.rows, problem.ending, self.pairs, self.gamma)
                change = elimination.solve_right(table, right)
                if not problem.can_end:
                    change = elimination.solve_right(table, right - change[0] * (1 - self.gamma))
            else:
                chain = problem.rows.select(self.pairs).matrix(problem.n_states)
                system = sparse.eye_array(problem.n_states) - min(self.gamma, 1 - 1e-14) * chain
                change, failed = linalg.bicgstab(system, right, rtol=1e-8, maxiter=200)
                if failed or np.abs(system @ change - right).max() > 1e-3 * self.span:
                    change = linalg.splu(system.tocsc()).solve(right)
            self.values += change - (0 if problem.can_end else change.max())
            if not problem.can_end:
                self.values -= self.values.max()
            sweeps.backup(
                problem.state_ptr, problem.rows, problem.rewards, self.gamma, self.values,
                self.residual, self.pairs, 0, problem.n_states,
            )  # fmt: skip
            self.residual -= self.values
            self._measure()
        return True

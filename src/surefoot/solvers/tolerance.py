"""What accuracy a solve owes, and the errors raised when it cannot be had."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from surefoot.model.arrays import Floats, Ints
from surefoot.model.errors import SurefootError
from surefoot.solvers.problem import Answer, Problem

_AIM = 1e-9
_LEAST_ACCURACY = 1e-5


@dataclass(frozen=True)
class Tolerance:
    """The user's `tol` or, without one, a share of the size of the answer."""

    tol: float | None = None
    is_relative: bool = False
    """Whether each value should also have its own leading digits right, however small it is."""

    def __post_init__(self) -> None:
        if self.tol is not None and not (isinstance(self.tol, Real) and self.tol > 0):
            raise SurefootError(
                f"tol must be a positive number, not {self.tol!r}. "
                "Leave it out for about nine correct digits."
            )

    def times(self, factor: float) -> Tolerance:
        """A share of this tolerance, or the same one in other units."""
        if self.tol is None:
            return self
        return replace(self, tol=max(float(self.tol) * factor, 5e-324))

    def aim(self, size: float) -> float:
        """The error at which work on an answer of this size can stop."""
        return _AIM * size if self.tol is None else float(self.tol)

    def is_met(self, problem: Problem, answer: Answer) -> bool:
        """Whether work on this answer can stop."""
        if answer.error <= self.aim(float(max(answer.values.max(), -answer.values.min()))):
            return True
        return answer.error <= self.aim(size_of(problem, answer.pairs, answer.values))

    def most(self, size: float) -> float:
        """The largest error that is acceptable in an answer of this size."""
        return _LEAST_ACCURACY * size if self.tol is None else float(self.tol)

    def check(self, error: float, size: float) -> None:
        """Raise unless the error is acceptable."""
        limit = self.most(size)
        if error <= limit:
            return
        if np.isfinite(error):
            raise SurefootError(
                f"In 64-bit arithmetic the answer can be proved only to within {error:.2g}, "
                f"not {limit:.2g}. Pass tol={2 * error:.1g} or more."
            )
        raise SurefootError(
            "The error of the answer cannot be bounded in 64-bit arithmetic: the values are too "
            "large, or some states take over 1e13 steps to leave. Rescale the rewards, drop "
            "the least likely transitions, or use a discount."
        )


def size_of(problem: Problem, pairs: Ints, values: Floats) -> float:
    """The size of an answer: the largest of its values and of the rewards that it collects."""
    rewards = float(np.abs(problem.rewards[pairs]).max()) or float(np.abs(problem.rewards).max())
    return max(rewards, float(np.abs(values).max()))

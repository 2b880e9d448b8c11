"""What a bound takes as known before it sees any data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import inf

from surefoot.model.arrays import Floats
from surefoot.model.criteria import Average, Criterion, Discounted, FiniteHorizon

Range = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Scope:
    """The criterion and the limits of what can happen, with rewards to be maximised."""

    criterion: Criterion
    reward_range: Range
    return_range: Range = (-inf, inf)
    """Holds the return from any step onwards, under any policy. `Total` needs it finite."""
    start: Floats | None = None
    """The start distribution, if it is known and not to be learned from first states."""
    states_complete: bool = True
    """If false, any transition may lead to a state that is not listed."""
    can_end: bool = True

    @property
    def steps(self) -> int:
        """The number of steps that have values of their own."""
        return self.criterion.steps if isinstance(self.criterion, FiniteHorizon) else 1

    def value_range(self, step: int = 0) -> Range:
        """The least and the most that can be earned from `step` onwards."""
        low, high = self.reward_range
        match self.criterion:
            case Average():
                return (min(low, 0.0), max(high, 0.0)) if self.can_end else (low, high)
            case Discounted(gamma):
                length = 1 / (1 - gamma)
            case FiniteHorizon(steps) if step >= steps:
                return 0.0, 0.0
            case FiniteHorizon(steps):
                length = steps - step
            case _:
                length = inf
        shortest = 1.0 if self.can_end else length
        least = low * (length if low < 0 else shortest)
        most = high * (length if high > 0 else shortest)
        return max(least, self.return_range[0]), min(most, self.return_range[1])

    def mirrored(self) -> Scope:
        """The scope of the negated rewards, whose lower bounds are our upper bounds negated."""
        return replace(
            self, reward_range=negated(self.reward_range), return_range=negated(self.return_range)
        )


def negated(bounds: Range) -> Range:
    """The range of -x, for x in `bounds`."""
    return 0.0 - bounds[1], 0.0 - bounds[0]

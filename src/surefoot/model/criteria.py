"""The four ways of adding rewards up."""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

from surefoot.model.errors import SurefootError, whole_number
from surefoot.model.limits import MAX_HORIZON, check_size


@dataclass(frozen=True)
class Discounted:
    """The expected sum of gamma^t r_t over t = 0, 1, ..., for 0 <= gamma < 1."""

    gamma: float

    def __post_init__(self) -> None:
        if not isinstance(self.gamma, Real) or not 0 <= float(self.gamma) < 1:
            raise SurefootError(
                f"The discount must be at least 0 and less than 1, not {self.gamma!r}. "
                "For no discount, use the total, average or finite-horizon criterion."
            )
        object.__setattr__(self, "gamma", float(self.gamma))

    def __str__(self) -> str:
        return f"discounted at {self.gamma:.12g} a step"


@dataclass(frozen=True)
class FiniteHorizon:
    """The expected sum of the first `steps` rewards."""

    steps: int
    gamma: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", whole_number(self.steps, "The horizon"))
        check_size(self.steps, MAX_HORIZON, "steps", "Use a discount or the average criterion.")

    def __str__(self) -> str:
        return f"summed over {self.steps:,} step{'s' * (self.steps != 1)}"


@dataclass(frozen=True)
class Average:
    """The long-run mean reward per step. An episode that has ended earns 0 for ever after."""

    gamma: ClassVar[float] = 1.0

    def __str__(self) -> str:
        return "averaged per step in the long run"


@dataclass(frozen=True)
class Total:
    """The expected undiscounted sum of rewards until the episode ends."""

    gamma: ClassVar[float] = 1.0

    def __str__(self) -> str:
        return "summed until the episode ends"


Criterion = Discounted | FiniteHorizon | Average | Total


def check_criterion(criterion: object) -> None:
    """Refuse anything but one of the four criteria."""
    if not isinstance(criterion, Criterion):
        raise SurefootError(
            f"{criterion!r} is not a criterion. "
            "Pass Discounted(gamma), FiniteHorizon(steps), Average() or Total()."
        )

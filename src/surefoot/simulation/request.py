"""What a planning method is asked to do, and what it hands back."""

from dataclasses import dataclass

from surefoot.confidence.certificate import Certificate
from surefoot.model.criteria import Criterion
from surefoot.model.layout import Layout
from surefoot.model.notes import Note
from surefoot.model.policy import Policy
from surefoot.simulation.premises import Premises
from surefoot.simulation.sampler import Sampler

MAX_SAMPLES = 4 * 10**15
"""Counts stay exact in 64-bit floating point."""


@dataclass(frozen=True, eq=False)
class Request:
    """The checked arguments of `plan`. At least one of `epsilon` and `budget` is given."""

    premises: Premises
    sampler: Sampler
    epsilon: float | None
    budget: int | None
    delta: float
    mixing_time: float | None = None
    ergodicity: float | None = None
    constant: float = 1.0

    @property
    def criterion(self) -> Criterion:
        """How rewards add up."""
        return self.premises.criterion

    @property
    def layout(self) -> Layout:
        """The simulator's states and actions."""
        return self.premises.simulator.layout


@dataclass(frozen=True, eq=False)
class Reply:
    """A method's policy, with its own certificate if it makes one."""

    policy: Policy
    notes: tuple[Note, ...] = ()
    certificate: Certificate | None = None

"""What planning from a simulator returns."""

from dataclasses import dataclass

from surefoot.confidence.certificate import Certificate
from surefoot.model.criteria import Criterion
from surefoot.model.notes import Note, counted, number
from surefoot.model.policy import Policy


@dataclass(frozen=True, eq=False, repr=False)
class PlanResult:
    """A policy, what is proved about it, and the number of simulated steps that it took."""

    policy: Policy
    certificate: Certificate | None
    """Always there for "auto". Another method has none if its rewards seldom repeat."""
    samples: int
    notes: tuple[Note, ...]
    criterion: Criterion
    method: str
    minimise: bool = False
    epsilon: float | None = None
    """The regret that was asked for, if any."""
    reached: bool | None = None
    """Whether the certified regret is at most `epsilon`; None if none was asked for."""

    @property
    def headline(self) -> str:
        """The outcome in a sentence."""
        steps = counted(self.samples, "simulated step")
        if self.certificate is None or self.certificate.trivial:
            return f"Not shown: after {steps}, nothing is proved about the policy."
        claim = f"the policy is within {number(self.certificate.regret)} of the best possible"
        if self.epsilon is not None and not self.reached:
            return f"Not reached: after {steps} {claim}, but not proved within {self.epsilon:g}."
        return f"Certified: after {steps} {claim}."

    def __repr__(self) -> str:
        parts = (self.headline, self.certificate, self.policy, *self.notes)
        return "\n".join(str(part) for part in parts if part is not None)

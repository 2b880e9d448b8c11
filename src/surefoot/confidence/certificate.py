"""What is proved about a policy."""

from dataclasses import dataclass

from surefoot.model.notes import number


@dataclass(frozen=True, repr=False)
class Certificate:
    """Bounds that all hold together with probability `confidence`, given the `assumptions`.

    They are in the user's units. For costs, `guaranteed` is the most that the policy costs and
    `best_possible` the least that any policy does; `improvement` is always better when positive.
    """

    guaranteed: float
    best_possible: float
    confidence: float
    method: str
    assumptions: tuple[str, ...]
    minimise: bool = False
    practice: float | None = None
    """Logged practice does no better than this. None without a log of episodes."""
    trivial: bool = False
    """The guarantee is only the worst that the ranges allow, so it says nothing."""
    doubtful: bool = False
    """A check found evidence against an assumption."""

    @property
    def regret(self) -> float:
        """The most that any policy could gain over this one."""
        return max(self._gain(self.best_possible, self.guaranteed), 0.0)

    @property
    def improvement(self) -> float | None:
        """The least gain over logged practice."""
        return None if self.practice is None else self._gain(self.guaranteed, self.practice)

    def _gain(self, value: float, reference: float) -> float:
        return reference - value if self.minimise else value - reference

    def __repr__(self) -> str:
        guaranteed, best = number(self.guaranteed), number(self.best_possible)
        claim = (
            f"costs at most {guaranteed}, and no policy costs less than {best}"
            if self.minimise
            else f"earns at least {guaranteed}, and no policy earns more than {best}"
        )
        return f"With {100 * self.confidence:g}% confidence the policy {claim}."

"""Bounds and estimates placed on one axis, in per cent of its length."""

from dataclasses import dataclass
from math import ceil, floor, isfinite, log10

from surefoot.model.notes import number
from surefoot.report.summary import Span

_MARGIN = 0.08
_MOST_INTERVALS = 6.5


@dataclass(frozen=True)
class Axis:
    """The stretch from `low` to `high`."""

    low: float
    high: float

    @staticmethod
    def around(spans: list[Span]) -> "Axis | None":
        """An axis for all their finite ends; None if those are too close to tell apart."""
        marks = [mark for span in spans for mark in (span.low, span.high, span.point)]
        finite = [mark for mark in marks if mark is not None and isfinite(mark)] or [0.0]
        low, high = min(finite), max(finite)
        margin = _MARGIN * (high - low)
        if not isfinite(margin) or margin <= 1e-6 * max(abs(low), abs(high), 1e-3):
            return None
        return Axis(low - margin, high + margin)

    def at(self, value: float) -> float:
        """Where the value lies, held within the axis."""
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The places and texts of a few round values."""
        least = (self.high - self.low) / _MOST_INTERVALS
        unit = 10.0 ** floor(log10(least))
        step = next(unit * each for each in (1, 2, 5, 10) if unit * each >= least)
        values = [step * at for at in range(ceil(self.low / step), floor(self.high / step) + 1)]
        return [(self.at(value), number(value, 8)) for value in values]

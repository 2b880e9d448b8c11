"""What the experiments measured, beside what the theorems predict."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from surefoot.model.errors import SurefootError
from surefoot.model.files import PathLike, atomic_path


@dataclass(frozen=True)
class Curve:
    """One learner's need, in `unit`, at each value `x` of `variable`."""

    experiment: str
    claim: str
    setting: str
    learner: str
    variable: str
    unit: str
    predicted: int
    """The theorem's exponent of the variable."""
    fitted: float
    """The slope of log need against log x, by least squares."""
    x: tuple[float, ...]
    needed: tuple[float, ...]
    lower_bounds: tuple[float | None, ...]
    """The theorem's lower bound on the need, where it has an explicit constant."""
    labels: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Reproduction:
    """The data at which a bad policy has chance `delta`, each found from `trials` trials."""

    curves: tuple[Curve, ...]
    delta: float
    trials: int
    seed: int

    def save(self, folder: PathLike) -> list[Path]:
        """Write a plot for each experiment, rates.csv and points.csv, and return their paths."""
        from surefoot.theory.experiments.plots import draw

        target, plots = created(folder), []
        for letter, curves in groupby(self.curves, lambda curve: curve.experiment):
            plots.append(target / f"experiment-{letter}.png")
            draw(list(curves), plots[-1])
        key = ("experiment", "setting", "learner", "variable")
        rates = [(*key, "predicted", "fitted")]
        rates += [tuple(getattr(curve, name) for name in rates[0]) for curve in self.curves]
        points = [(*key, "x", "needed", "lower_bound", "label", "unit")] + [
            (*(getattr(curve, name) for name in key), *point, curve.unit)
            for curve in self.curves
            for point in zip(curve.x, curve.needed, curve.lower_bounds, curve.labels, strict=True)
        ]
        return [*plots, _write(target / "rates.csv", rates), _write(target / "points.csv", points)]

    def __repr__(self) -> str:
        lines = [
            f"How the data needed grow, when a bad policy is allowed a chance of {self.delta:g}.",
            f"\n{'':58}{'Exponent of':13}{'Predicted':>9}{'Fitted':>8}{'Off by':>8}",
        ]
        for title, curves in groupby(self.curves, lambda c: f"({c.experiment}) {c.claim}"):
            lines.append(title)
            lines += [
                f"  {curve.setting:43}{curve.learner:13}{curve.variable:13}{curve.predicted:9}"
                f"{curve.fitted:8.2f}{curve.fitted / curve.predicted - 1:+8.0%}"
                for curve in curves
            ]
        return "\n".join(lines)


def created(folder: PathLike) -> Path:
    """The folder, which is made if it is missing."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SurefootError(
            f"{folder}: cannot make the folder ({error.strerror}). Choose another."
        ) from error
    return Path(folder)


def _write(path: Path, rows: Iterable[Iterable[object]]) -> Path:
    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path

"""Checking the numbers that the theorems take."""

from numbers import Real

from surefoot.model.errors import SurefootError


def between(value: object, name: str, low: float = 0.0, high: float = 1.0) -> float:
    """`value` as a float strictly between `low` and `high`."""
    if not isinstance(value, Real) or not low < float(value) < high:
        raise SurefootError(
            f"{name} must be a number above {low:g} and below {high:g}, not {value!r}."
        )
    return float(value)

"""Dividing the chance of failure among bounds, before the data are seen."""

from numbers import Real

from surefoot.model.errors import SurefootError

_TAIL_EXPONENT = 0.25


def failure_chance(confidence: float) -> float:
    """1 - confidence, for a confidence strictly between 0 and 1."""
    if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
        raise SurefootError(
            f"The confidence must be between 0 and 1, not {confidence!r}. For 95%, use 0.95."
        )
    return 1 - float(confidence)


def divide(delta: float, **weights: float) -> dict[str, float]:
    """Shares of `delta` in proportion to `weights`. By the union bound, all then hold together."""
    total = sum(weights.values())
    return {name: delta * weight / total for name, weight in weights.items()}


def open_ended_share(count: int) -> float:
    """A share that each of `count` events may take, when `count` itself depends on the data.

    The i-th event to appear is owed i^-a - (i + 1)^-a. These shares fall with i and sum to 1, so
    all can take the last one's, whatever their order was.
    """
    count = max(count, 1)
    return count**-_TAIL_EXPONENT - (count + 1) ** -_TAIL_EXPONENT

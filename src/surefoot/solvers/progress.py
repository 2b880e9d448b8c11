"""Progress bars, shown on a terminal's standard error once a job has proved long."""

from typing import Any

from tqdm import tqdm

_DELAY_SECONDS = 1.0


def progress_bar(description: str, total: float | None = None, unit: str = "it") -> "tqdm[Any]":
    """A bar to use as a context manager. It vanishes when the job is done."""
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        unit_scale=True,
        delay=_DELAY_SECONDS,
        leave=False,
        disable=None,
    )

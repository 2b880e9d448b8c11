"""Independent jobs on a large log, run side by side. Their kernels release the interpreter lock."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_ROWS = 2_000_000
_MOST_THREADS = 4


def n_threads(rows: int) -> int:
    """The number of threads that pay on a log of this many rows."""
    return min(os.cpu_count() or 1, _MOST_THREADS) if rows >= _FEWEST_ROWS else 1


def mapped(job: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """`job` of each item, in order."""
    if n_threads(rows) == 1:
        return [job(item) for item in items]
    with ThreadPoolExecutor(n_threads(rows)) as pool:
        return list(pool.map(job, items))

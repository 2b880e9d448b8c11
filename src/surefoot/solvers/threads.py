"""Independent jobs on large arrays, run side by side. Their kernels release the interpreter lock.

Threads last for one call only, so a forked process never inherits a pool whose threads are gone.
"""

import multiprocessing
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

_LEAST_WORK_PER_THREAD = 1_000_000
_MOST_THREADS = 8


def n_threads(work: int) -> int:
    """The number of threads that pay on this many rows or entries.

    NUMBA_NUM_THREADS sets the most. A worker in a pool has one, as its siblings use the rest.
    """
    if work < 2 * _LEAST_WORK_PER_THREAD or multiprocessing.parent_process():
        return 1
    return int(min(numba.config.NUMBA_NUM_THREADS, _MOST_THREADS, work // _LEAST_WORK_PER_THREAD))


def mapped(job: Callable[[Item], Result], items: Iterable[Item], work: int) -> list[Result]:
    """`job` of each item, in order."""
    if n_threads(work) == 1:
        return [job(item) for item in items]
    with ThreadPoolExecutor(n_threads(work)) as pool:
        return list(pool.map(job, items))


def over_states(
    sweep: Callable[..., Result], arguments: tuple[Any, ...], n_states: int, work: int
) -> list[Result]:
    """`sweep(*arguments, first, last)` for ranges that cover the states."""
    count = n_threads(work)
    ranges = pairwise(n_states * part // count for part in range(count + 1))
    return mapped(lambda states: sweep(*arguments, *states), ranges, work)

"""The order of a log's rows, in linear time where the times are steps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.io.tables.labels import recoded
from surefoot.model.arrays import Ints
from surefoot.solvers.jit import kernel

Index = NDArray[np.int32]


def episode_order(episode: Ints | None, time: NDArray[Any] | None) -> Index | None:
    """The rows by episode and then by time, or None if they stand in that order.

    Episodes go by first time and then by id; with no times, by first appearance.
    """
    if episode is None:
        return None if time is None or _rises(time) else _by_time(time)
    rank = _ranks(episode, time)
    if _rises(rank) and (time is None or _rises_within(rank, time)):
        return None
    is_timely = time is None or _rises(time)
    return _by_key(rank, np.empty(0, np.int32) if time is None or is_timely else _by_time(time))


def _rises(values: NDArray[Any]) -> bool:
    return not (values[1:] < values[:-1]).any()


def _rises_within(rank: Ints, time: NDArray[Any]) -> bool:
    falls = time[1:] < time[:-1]
    falls &= rank[1:] == rank[:-1]
    return not falls.any()


def _ranks(episode: Ints, time: NDArray[Any] | None) -> Ints:
    count = int(episode.max()) + 1
    clock = np.arange(len(episode), dtype=np.int32) if time is None else time
    first = np.full(count, clock.max())
    np.minimum.at(first, episode, clock)
    place = np.empty(count, dtype=np.int32)
    place[np.argsort(first, kind="stable")] = np.arange(count)
    return recoded(episode, place, count)


def _by_time(time: NDArray[Any]) -> Index:
    if time.dtype == np.int32 and int(time.max()) - int(time.min()) <= len(time):
        return _by_key(time, np.empty(0, np.int32))
    return np.argsort(time).astype(np.int32)


def _by_key(keys: Ints, order: Index) -> Index:
    """The rows in `order`, or all of them if it is empty, stably sorted by their keys."""
    low, high = int(keys.min()), int(keys.max())
    result = np.empty(len(keys), dtype=np.int32)
    starts = np.zeros(high - low + 2, dtype=np.int32)
    _counting_sort(keys.astype(np.int32, copy=False), low, order, starts, result)
    return result


@kernel
def _counting_sort(keys: Index, low: int, order: Index, starts: Index, result: Index) -> None:
    for key in keys:
        starts[key - low + 1] += 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]
    for at in range(len(keys)):
        row = order[at] if len(order) else at
        result[starts[keys[row] - low]] = row
        starts[keys[row] - low] += 1

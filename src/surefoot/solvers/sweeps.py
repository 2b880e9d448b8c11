"""Kernels that apply the Bellman operator."""

import numpy as np
from numba import uint64

from surefoot.model.arrays import Floats
from surefoot.solvers.jit import fused_kernel, inlined, kernel, prefetch, signed
from surefoot.solvers.problem import Indices, Rows

_BLOCK = 512
_ROWS_AHEAD = 12
_ENTRIES_AHEAD = 512
_ENTRIES_PER_LINE = 8


@inlined
def expectation(rows: Rows, row: int, values: Floats) -> float:
    """The mean of `values` over a row's successors."""
    probability, successor = rows.probability, rows.successor
    entry, end = uint64(rows.ptr[row]), uint64(rows.ptr[row + uint64(1)])
    total = 0.0
    # Adding four terms at a time shortens the chain of additions that wait for each other.
    while entry + uint64(4) <= end:
        second, third, fourth = entry + uint64(1), entry + uint64(2), entry + uint64(3)
        total += (
            probability[entry] * values[successor[entry]]
            + probability[second] * values[successor[second]]
        ) + (
            probability[third] * values[successor[third]]
            + probability[fourth] * values[successor[fourth]]
        )
        entry += uint64(4)
    while entry < end:
        total += probability[entry] * values[successor[entry]]
        entry += uint64(1)
    return total


@inlined
def fetch_ahead(rows: Rows, queue: Indices, position: int, length: int) -> None:
    """Start loading a row that is soon to be read, as the processor cannot guess which."""
    last = uint64(length - 1)
    prefetch(rows.ptr, queue[min(uint64(position + 2 * _ROWS_AHEAD), last)])
    row = uint64(queue[min(uint64(position + _ROWS_AHEAD), last)])
    first = uint64(rows.ptr[row])
    end = min(uint64(rows.ptr[row + uint64(1)]), first + uint64(_ENTRIES_AHEAD // 4))
    _fetch(rows, first, end)
    prefetch(rows.probability, end)
    prefetch(rows.successor, end)


@inlined
def _fetch(rows: Rows, entry: int, end: int) -> int:
    """Ask for each cache line once, as repeats hold up the reading of values. Returns the next."""
    while entry < end:
        prefetch(rows.probability, entry)
        prefetch(rows.probability, entry + uint64(_ENTRIES_PER_LINE))
        prefetch(rows.successor, entry)
        entry += uint64(2 * _ENTRIES_PER_LINE)
    return entry


@kernel
def best_rewards(state_ptr: Indices, rewards: Floats, best: Floats, pairs: Indices) -> None:
    """The backup of zero values, which needs no transitions."""
    for state in range(len(best)):
        choice = state_ptr[state]
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            if rewards[pair] > rewards[choice]:
                choice = pair
        best[state], pairs[state] = rewards[choice], choice


@fused_kernel
def backup(
    state_ptr: Indices,
    rows: Rows,
    rewards: Floats,
    gamma: float,
    values: Floats,
    best: Floats,
    pairs: Indices,
    first: int,
    last: int,
) -> None:
    """For states `first:last`, the best r + gamma P v and the first pair that attains it."""
    fetched = uint64(rows.ptr[state_ptr[first]])
    for state in range(uint64(first), uint64(last)):
        top, choice = -np.inf, uint64(state_ptr[state])
        for pair in range(uint64(state_ptr[state]), uint64(state_ptr[state + uint64(1)])):
            fetched = _fetch(rows, fetched, rows.ptr[pair + uint64(1)] + uint64(_ENTRIES_AHEAD))
            value = rewards[pair] + gamma * expectation(rows, pair, values)
            choice = pair if value > top else choice
            top = value if value > top else top
        best[state], pairs[state] = top, choice


@fused_kernel
def short_backup(
    state_ptr: Indices,
    rows: Rows,
    rewards: Floats,
    gamma: float,
    values: Floats,
    best: Floats,
    pairs: Indices,
    first: int,
    last: int,
) -> None:
    """`backup` for rows of a few entries, where fetching ahead costs more than it saves."""
    (ptr, successor, probability), one = rows, uint64(1)
    pair = uint64(state_ptr[first])
    entry = uint64(ptr[pair])
    for state in range(uint64(first), uint64(last)):
        top, choice, stop = -np.inf, pair, uint64(state_ptr[state + one])
        while pair < stop:
            total, end = 0.0, uint64(ptr[pair + one])
            while entry < end:
                total += probability[entry] * values[successor[entry]]
                entry += one
            value = rewards[pair] + gamma * total
            choice = pair if value > top else choice
            top = value if value > top else top
            pair += one
        best[state], pairs[state] = top, choice


@fused_kernel
def pruned_backup(
    state_ptr: Indices,
    rows: Rows,
    rewards: Floats,
    gamma: float,
    values: Floats,
    best: Floats,
    pairs: Indices,
    ceilings: Floats,
    lift: float,
    first: int,
    last: int,
) -> None:
    """Like `backup`, but reads only the rows that could beat the pairs already chosen.

    `ceilings[pair] + lift` is at least the pair's value. It is renewed for each row that is read.
    """
    room = 0
    for start in range(first, last, _BLOCK):
        room = max(room, signed(state_ptr[min(start + _BLOCK, last)] - state_ptr[start]))
    rivals, owners = np.empty(room, np.uint32), np.empty(room, np.uint32)
    for start in range(first, last, _BLOCK):
        stop, count = min(start + _BLOCK, last), uint64(0)
        for state in range(uint64(start), uint64(stop)):
            fetch_ahead(rows, pairs, state, last)
            held = uint64(pairs[state])
            best[state] = rewards[held] + gamma * expectation(rows, held, values)
            ceilings[held] = bar = best[state] - lift
            for pair in range(uint64(state_ptr[state]), uint64(state_ptr[state + uint64(1)])):
                rivals[count], owners[count] = pair, state
                count += uint64(ceilings[pair] > bar)
        for position in range(count):
            fetch_ahead(rows, rivals, position, count)
            pair, state = uint64(rivals[position]), uint64(owners[position])
            value = rewards[pair] + gamma * expectation(rows, pair, values)
            ceilings[pair] = value - lift
            pairs[state] = pair if value > best[state] else uint64(pairs[state])
            best[state] = max(best[state], value)


@kernel
def advantages(
    state_ptr: Indices, rows: Rows, ending: Floats, rewards: Floats, gamma: float, values: Floats
) -> tuple[Floats, Floats]:
    """Each pair's r + gamma P v - v, and the total size of the terms that were added up.

    Summing differences between values makes the rounding depend on how far a pair moves the
    value, not on how large the value is.
    """
    advantage, size = np.empty(len(rewards)), np.empty(len(rewards))
    for state in range(len(values)):
        own = values[state]
        for pair in range(uint64(state_ptr[state]), uint64(state_ptr[state + 1])):
            drift = spread = 0.0
            for entry in range(uint64(rows.ptr[pair]), uint64(rows.ptr[pair + uint64(1)])):
                step = rows.probability[entry] * (values[rows.successor[entry]] - own)
                drift += step
                spread += abs(step)
            lost = (1 - gamma + gamma * ending[pair]) * own
            advantage[pair] = rewards[pair] + gamma * drift - lost
            size[pair] = abs(rewards[pair]) + spread + abs(lost)
    return advantage, size

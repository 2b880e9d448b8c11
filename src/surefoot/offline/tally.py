"""Counting a log's distinct transitions in one pass, part by part."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from surefoot.confidence.evidence import cell_middles
from surefoot.confidence.scope import Range
from surefoot.model.arrays import Floats
from surefoot.model.counts import Counts
from surefoot.model.labels import MISSING
from surefoot.model.layout import Layout
from surefoot.model.log import Log, relabelled
from surefoot.model.outcomes import Outcomes
from surefoot.solvers.jit import kernel

REWARD_CELLS = 1024
_PILOT_ROWS = 500_000
_MOST_EXACT_OUTCOMES = 20_000
_CHUNK_ROWS = 1 << 20
_KEY_COLUMNS = 3

Index = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Tally:
    """Distinct transitions, in a layout's positions; row i occurs `count[i, p]` times in part p."""

    state: Index
    action: Index
    next_state: Index
    reward: Floats
    count: Floats
    slack: float = 0.0

    @staticmethod
    def of_counts(counts: Counts, layout: Layout) -> Tally:
        """Ready-made counts, as a single part."""
        columns = counts.state, counts.action, counts.next_state, counts.reward
        count = counts.count.astype(np.float64)[:, np.newaxis]
        return Tally(*columns, count)._relabelled(counts, layout)

    @staticmethod
    def of_log(log: Log, layout: Layout, part: NDArray[np.int8], reward_range: Range) -> Tally:
        """The transitions of `log`, whose rewards go on a fine grid if they seldom repeat.

        Rounding towards the side of a bound keeps it valid, whatever led to the rounding.
        """
        pilot = _count(log, part, min(len(log), _PILOT_ROWS), None)
        is_continuous = len(pilot.reward) > _MOST_EXACT_OUTCOMES and len(pilot.reward) > 4 * len(
            _count(log, part, min(len(log), _PILOT_ROWS), reward_range, cells=1).reward
        )
        if not is_continuous and len(log) <= _PILOT_ROWS:
            return pilot._relabelled(log, layout)
        whole = _count(log, part, len(log), reward_range if is_continuous else None)
        return whole._relabelled(log, layout)

    def _relabelled(self, data: Log | Counts, layout: Layout) -> Tally:
        return replace(
            self,
            state=relabelled(self.state, data.states, layout.states),
            action=relabelled(self.action, data.actions, layout.actions),
            next_state=relabelled(self.next_state, data.states, layout.states),
        )

    def by_pair(self, layout: Layout, count: Floats) -> Outcomes:
        """The outcomes of each pair. Actions that are not allowed are left out."""
        pair = layout.find(self.state, self.action)
        count = np.where(pair == MISSING, 0.0, count)
        return Outcomes.collect(layout.n_pairs, pair, self.next_state, self.reward, count)

    def by_state(self, n_states: int, count: Floats) -> Outcomes:
        """The outcomes of each state, whatever the action: the chain of logged practice."""
        return Outcomes.collect(n_states, self.state, self.next_state, self.reward, count)


def _count(
    log: Log, part: NDArray[np.int8], rows: int, grid: Range | None, cells: int = REWARD_CELLS
) -> Tally:
    n_parts, slack = 4, 0.0
    table, used = np.zeros((1 << 10, _KEY_COLUMNS + n_parts), dtype=np.int64), 0
    for first in range(0, rows, _CHUNK_ROWS):
        chunk = slice(first, min(first + _CHUNK_ROWS, rows))
        reward = log.reward[chunk] + 0.0  # -0.0 and 0.0 differ in their bits.
        if grid is not None:
            reward, slack = cell_middles(reward, grid, cells)
        columns = log.state[chunk], log.action[chunk], log.next_state[chunk], reward.view(np.int64)
        table, used = _add(table, used, *columns, part[chunk])
    table = table[table[:, 0] != 0]
    state, action = np.divmod(table[:, 0] - 1, 1 << 31)
    return Tally(
        state.astype(np.int32),
        action.astype(np.int32),
        table[:, 1].astype(np.int32),
        table[:, 2].copy().view(np.float64),
        table[:, _KEY_COLUMNS:].astype(np.float64),
        slack,
    )


@kernel
def _add(
    table: NDArray[np.int64],
    used: int,
    state: Index,
    action: Index,
    next_state: Index,
    reward_bits: NDArray[np.int64],
    part: NDArray[np.int8],
) -> tuple[NDArray[np.int64], int]:
    """Count rows into a hash table of (pair key, next state, reward, counts); key 0 is vacant."""
    row = 0
    while row < len(state):
        if 2 * used >= len(table):
            table = _doubled(table)
        row, used = _fill(table, used, row, state, action, next_state, reward_bits, part)
    return table, used


@kernel
def _fill(
    table: NDArray[np.int64],
    used: int,
    row: int,
    state: Index,
    action: Index,
    next_state: Index,
    reward_bits: NDArray[np.int64],
    part: NDArray[np.int8],
) -> tuple[int, int]:
    while row < len(state) and 2 * used < len(table):
        key, successor = (np.int64(state[row]) << 31) + action[row] + 1, np.int64(next_state[row])
        slot = _slot(table, key, successor, reward_bits[row])
        if table[slot, 0] == 0:
            table[slot, 0], table[slot, 1], table[slot, 2] = key, successor, reward_bits[row]
            used += 1
        table[slot, _KEY_COLUMNS + part[row]] += 1
        row += 1
    return row, used


@kernel
def _doubled(table: NDArray[np.int64]) -> NDArray[np.int64]:
    larger = np.zeros((2 * len(table), table.shape[1]), dtype=np.int64)
    for old in range(len(table)):
        if table[old, 0] != 0:
            new = _slot(larger, table[old, 0], table[old, 1], table[old, 2])
            for column in range(table.shape[1]):
                larger[new, column] = table[old, column]
    return larger


@kernel
def _slot(table: NDArray[np.int64], key: np.int64, successor: np.int64, bits: np.int64) -> np.int64:
    mixed = (key * 0x2545F4914F6CDD1D + successor) * 0x5851F42D4C957F2D + (bits ^ (bits >> 32))
    mask = len(table) - 1
    slot = (((mixed ^ (mixed >> 29)) * 0x2545F4914F6CDD1D) >> 32) & mask
    while table[slot, 0] != 0 and (
        table[slot, 0] != key or table[slot, 1] != successor or table[slot, 2] != bits
    ):
        slot = (slot + 1) & mask
    return slot

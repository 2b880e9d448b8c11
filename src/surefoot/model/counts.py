"""A log reduced to how often each outcome followed each pair."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from surefoot.model.arrays import Floats, Ints, run_starts
from surefoot.model.errors import SurefootError
from surefoot.model.labels import Labels, Names
from surefoot.model.log import Log, relabelled


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Row i of the columns, which mean what they do in a Log, was seen `count[i]` times.

    `starts[s]` episodes began in state s. Counts of the parts of a log merge with `+` into the
    counts of the whole, in any order.
    """

    states: Labels
    actions: Labels
    state: NDArray[np.int32]
    action: NDArray[np.int32]
    next_state: NDArray[np.int32]
    reward: Floats
    count: NDArray[np.int64]
    starts: NDArray[np.int64]
    minimise: bool = False
    names: Names = field(default_factory=Names)
    reading: tuple[str, ...] = ()
    """Sentences on how the source was read."""

    @staticmethod
    def from_log(log: Log) -> Counts:
        """The counts of a log."""
        log = log.without_edge_endings()
        first_states = log.first_states[:0] if log.independent else log.first_states
        once = np.ones(len(log), dtype=np.int64)
        return Counts(
            log.states,
            log.actions,
            *_merged(log.state, log.action, log.next_state, log.reward, once),
            np.bincount(first_states, minlength=len(log.states)),
            log.minimise,
            log.names,
            log.reading,
        )

    def __len__(self) -> int:
        """The number of transitions counted."""
        return int(self.count.sum())

    def __add__(self, other: Counts) -> Counts:
        if self.minimise != other.minimise:
            raise SurefootError("Counts of rewards and counts of costs cannot be merged.")
        parts = self, other
        states, actions = self.states.union(other.states), self.actions.union(other.actions)
        starts = np.zeros(len(states), dtype=np.int64)
        for part in parts:
            starts[states.positions(part.states)] += part.starts
        columns = _merged(
            np.concatenate([relabelled(part.state, part.states, states) for part in parts]),
            np.concatenate([relabelled(part.action, part.actions, actions) for part in parts]),
            np.concatenate([relabelled(part.next_state, part.states, states) for part in parts]),
            np.concatenate([part.reward for part in parts]),
            np.concatenate([part.count for part in parts]),
        )
        reading = tuple(dict.fromkeys(self.reading + other.reading))
        return Counts(states, actions, *columns, starts, self.minimise, self.names, reading)

    def _table(self) -> tuple[dict[object, int], dict[object, int]]:
        """The counts keyed by labels, whatever their order."""
        successors = [*self.states, None]
        rows = zip(self.state, self.action, self.next_state, self.reward, self.count, strict=True)
        return (
            {(self.states[s], self.actions[a], successors[t], r): n for s, a, t, r, n in rows},
            {state: n for state, n in zip(self.states, self.starts, strict=True) if n},
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Counts) and self._table() == other._table()

    def __hash__(self) -> int:
        return hash(len(self))

    def __repr__(self) -> str:
        return f"Counts({len(self):,} transitions, {len(self.count):,} distinct)"


def _merged(
    state: Ints, action: Ints, next_state: Ints, reward: Floats, count: Ints
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32], Floats, NDArray[np.int64]]:
    order = np.lexsort((reward, next_state, action, state))
    starts = run_starts(state[order], action[order], next_state[order], reward[order])
    kept = order[starts]
    return (
        state[kept].astype(np.int32),
        action[kept].astype(np.int32),
        next_state[kept].astype(np.int32),
        reward[kept],
        np.add.reduceat(count[order], starts, dtype=np.int64),
    )

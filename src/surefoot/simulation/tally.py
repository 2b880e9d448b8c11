"""Adding up samples in bounded memory, even when rewards never repeat."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.model.arrays import Floats, Ints, run_starts, sum_into
from surefoot.model.outcomes import Outcomes

MOST_REWARDS = 64
"""A pair and next state keep up to this many distinct rewards exactly."""
_CELLS = 16


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts of outcomes. They are `exact` until some rewards have been moved to a grid."""

    outcomes: Outcomes
    exact: bool = True

    @staticmethod
    def of(outcomes: Outcomes, exact: bool = True) -> Tally:
        """Sorted outcomes, with each crowded pair and next state thinned to a grid of rewards.

        A reward's weight is shared between the two nearest grid points so as to keep its mean.
        By Jensen's inequality that can only widen a Bellman bound, whatever the grid.
        """
        first = run_starts(outcomes.pair, outcomes.next_state)
        sizes = np.diff(first, append=len(outcomes.weight))
        is_crowded = sizes > MOST_REWARDS
        if not is_crowded.any():
            return Tally(outcomes, exact)
        moves, first, sizes = np.repeat(is_crowded, sizes), first[is_crowded], sizes[is_crowded]
        low, high = outcomes.reward[first], outcomes.reward[first + sizes - 1]
        group = np.repeat(np.arange(len(first)), sizes)
        place = (outcomes.reward[moves] - low[group]) / (high - low)[group] * _CELLS
        weights = _shared_out(group, place, outcomes.weight[moves])
        origin = np.append(np.flatnonzero(~moves), np.repeat(first, _CELLS + 1))
        thinned = Outcomes.collect(
            outcomes.n_pairs,
            outcomes.pair[origin],
            outcomes.next_state[origin],
            np.append(outcomes.reward[~moves], np.linspace(low, high, _CELLS + 1, axis=1)),
            np.append(outcomes.weight[~moves], weights),
        )
        return Tally(thinned, exact=False)

    @staticmethod
    def gather(n_pairs: int, parts: Sequence[tuple[Ints, Tally]]) -> Tally:
        """The sum of tallies, each given with the pairs that its rows stand for."""
        columns = [
            (pairs[seen.pair], seen.next_state, seen.reward, seen.weight)
            for pairs, seen in ((pairs, part.outcomes) for pairs, part in parts)
        ]
        outcomes = Outcomes.collect(n_pairs, *map(np.concatenate, zip(*columns, strict=True)))
        return Tally.of(outcomes, all(part.exact for _, part in parts))

    @property
    def counts(self) -> Ints:
        """The number of samples of each pair."""
        return np.rint(self.outcomes.totals).astype(np.int64)

    def __add__(self, other: Tally) -> Tally:
        return Tally.of(self.outcomes + other.outcomes, self.exact and other.exact)


def _shared_out(group: Ints, place: Floats, weight: Floats) -> Floats:
    """The weight at each group's grid points 0 to _CELLS, from weights at fractional places."""
    cell = np.minimum(place.astype(np.int64), _CELLS - 1)
    point, upper = group * (_CELLS + 1) + cell, weight * (place - cell)
    size = (group[-1] + 1) * (_CELLS + 1)
    return sum_into(size, point, weight - upper) + sum_into(size, point + 1, upper)

"""A problem's data, counted: as a whole, and on each side of a split."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from surefoot.confidence.evidence import Evidence
from surefoot.model.arrays import Floats, Ints, sum_into
from surefoot.model.counts import Counts
from surefoot.model.labels import Labels
from surefoot.model.layout import Layout
from surefoot.model.log import Log, relabelled
from surefoot.offline.problem import Problem
from surefoot.offline.split import Split
from surefoot.offline.tally import Tally

# Each transition's part is a sum of these flags.
_HELD_OUT, _LATER_BATCH = 1, 2
_PARTS = np.arange(4)


@dataclass(frozen=True, eq=False)
class Part:
    """Some of the data, as counts by pair and as the chain of logged practice."""

    sample: Sample
    parts: Ints

    @cached_property
    def evidence(self) -> Evidence:
        """The outcomes of each allowed pair."""
        problem, tally = self.sample.problem, self.sample.tally
        if problem.pools is not None:
            return problem.pools.evidence(problem.layout, self._rows, self._starts)
        outcomes = tally.by_pair(problem.layout, self._count)
        return Evidence(problem.layout, outcomes, self._starts, tally.slack)

    @cached_property
    def chain(self) -> Evidence:
        """The outcomes of each state, as if logged practice were its one action."""
        problem, tally = self.sample.problem, self.sample.tally
        states = problem.layout.states
        layout = Layout.from_mask(states, Labels(1, "action"), np.ones((len(states), 1), bool))
        if problem.pools is not None:
            return problem.pools.practice(layout, self._rows, self._starts)
        return Evidence(layout, tally.by_state(len(states), self._count), self._starts, tally.slack)

    @cached_property
    def tried(self) -> Floats:
        """How often each pair was itself taken, whatever it learns from others."""
        return self.sample.tally.by_pair(self.sample.problem.layout, self._count).totals

    @cached_property
    def episodes(self) -> Ints:
        """The episodes that begin in this part."""
        log = self.sample.problem.episodes
        if log is None:
            return np.zeros(0, dtype=np.int64)
        return np.flatnonzero(np.isin(self.sample.part[log.episode_ptr[:-1]], self.parts))

    @property
    def practice(self) -> Part:
        """What of this part is in the first batch. Later ones may have been exploring."""
        if len(self.parts) == 1 or not self.sample.has_batches:
            return self
        return Part(self.sample, self.parts[self.parts & _LATER_BATCH == 0])

    @property
    def size(self) -> int:
        """The number of transitions."""
        return int(self._count.sum())

    @cached_property
    def _count(self) -> Floats:
        return self.sample.tally.count[:, self.parts].sum(axis=1)

    @property
    def _rows(self) -> Ints:
        return np.flatnonzero(np.isin(self.sample.part, self.parts))

    @cached_property
    def _starts(self) -> Floats:
        data, states = self.sample.problem.data, self.sample.problem.layout.states
        if isinstance(data, Counts):
            return sum_into(len(states), states.positions(data.states), data.starts)
        first = relabelled(data.first_states[self.episodes], data.states, states)
        return sum_into(len(states), first)


class Sample:
    """Counts the data once. Counts that come ready-made cannot be split."""

    def __init__(self, problem: Problem, *, hold_out_all: bool = False) -> None:
        self.problem, data = problem, problem.data
        self.has_batches = isinstance(data, Log) and len(data.batch_starts) > 1
        self.split: Split | None = None
        self.part: NDArray[np.int8] = np.zeros(0, dtype=np.int8)
        if isinstance(data, Counts):
            self.tally = Tally.of_counts(data, problem.layout)
            self.whole = Part(self, _PARTS[:1])
        else:
            self.split = self._split(data, hold_out_all)
            self.part = self.split.is_held_out()
            if self.has_batches:
                self.part[data.episode_ptr[data.batch_starts[1]] :] += _LATER_BATCH
            self.tally = Tally.of_log(data, problem.layout, self.part, problem.scope.reward_range)
            self.whole = Part(self, _PARTS)
        self.training = Part(self, _PARTS[_PARTS & _HELD_OUT == 0])
        self.held_out = Part(self, _PARTS[_PARTS & _HELD_OUT != 0])

    def _split(self, log: Log, hold_out_all: bool) -> Split:
        order = np.arange(log.n_episodes)
        if not self.problem.adaptive:
            # A file may list its episodes by outcome. Each batch keeps its shuffle as more arrive.
            rng = self.problem.rng(purpose=0)
            for batch in np.split(order, log.batch_starts[1:]):
                rng.shuffle(batch)
        if hold_out_all:
            return Split.whole(log, order)
        keeps_order = self.problem.adaptive or self.has_batches or log.n_episodes == 1
        return Split.in_order(log, order) if keeps_order else Split.at_random(log, order)

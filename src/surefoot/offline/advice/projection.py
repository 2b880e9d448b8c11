"""How many more episodes a goal needs, if batches keep following the advice."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, log10

import numpy as np

from surefoot.model.arrays import Floats
from surefoot.offline.advice.design import Leeway, design
from surefoot.offline.advice.forecast import UPPER_SHARE, Collection, forecast
from surefoot.offline.advice.world import World
from surefoot.offline.split import Split

_LEAST_GROWTH, _MOST_GROWTH = 2.0, 10.0
_ROUNDS_PER_GROWTH = 48
_FARTHEST = 1e6
"""The look-ahead ends when the log has grown by this factor."""
_ROUNDS_AHEAD = 1 / 2


@dataclass(frozen=True)
class Milestone:
    """The certificate, with rewards to be maximised, after `further` more episodes."""

    further: float
    guaranteed: float
    best_possible: float

    @property
    def regret(self) -> float:
        """The distance between the two bounds."""
        return max(self.best_possible - self.guaranteed, 0.0)


class Outlook:
    """Forecasts that begin at the log's real certificate, `now`."""

    def __init__(self, world: World, now: Milestone, delta: float, split: Split | None) -> None:
        self.world, self.now, self.delta = world, now, delta
        self._split_share = 0.0 if split is None else Split.in_order(split.log).share
        tried = world.evidence.tried
        self.episodes = (
            world.starts.sum()
            or tried.sum() / world.shared(np.ones(len(tried))).mean() / world.steps
        )
        self._logged = Collection(tried[np.newaxis], np.array([self.episodes]))
        share_now = 0.0 if split is None else split.share
        self._hindcast = Milestone(0, *forecast(world, self._logged, delta, share_now))

    def after(self, weights: Floats, episodes: float) -> Milestone:
        """The certificate after one batch of the logger `weights`."""
        return self._milestone(self._with_batch(self._logged, weights, episodes))

    def ahead(
        self, leeway: Leeway, first: Floats, episodes: int, rounds: int
    ) -> Iterator[Milestone]:
        """Now, after a batch of the logger `first`, and after ever larger batches on new advice."""
        yield self.now
        data = self._with_batch(self._logged, first, episodes)
        yield self._milestone(data)
        # A model that affords few rounds of design affords few batches too.
        growth = float(np.clip(_ROUNDS_PER_GROWTH / rounds, _LEAST_GROWTH, _MOST_GROWTH))
        for _ in range(ceil(log10(_FARTHEST) / log10(growth))):
            size, tried = (growth - 1) * data.episodes.sum(), data.tried.sum(axis=0)
            fewer = ceil(rounds * _ROUNDS_AHEAD)
            weights = design(self.world, leeway, tried, size, self.delta * UPPER_SHARE, fewer)
            data = self._with_batch(data, weights, size)
            yield self._milestone(data)

    def episodes_until(self, further: list[float], shortfalls: list[float]) -> int | None:
        """Where `shortfalls`, ratios of a width to its goal, first reach 1; to two figures.

        Between milestones a width is taken to be a power of the number of episodes.
        """
        if shortfalls[0] <= 1:
            return 0
        totals = np.log(self.episodes + np.array(further))
        for (early, above), (late, below) in pairwise(zip(totals, shortfalls, strict=True)):
            if below <= 1:
                share = np.log(above) / np.log(above / max(below, 1e-9))
                needed = max(np.exp(early + share * (late - early)) - self.episodes, 1.0)
                unit = 10 ** max(floor(log10(needed)) - 1, 0)
                return ceil(needed / unit - 1e-9) * unit
        return None

    def _with_batch(self, data: Collection, weights: Floats, episodes: float) -> Collection:
        visits = self.world.shared(self.world.visits_per_episode(weights))
        return data.plus(episodes * visits, episodes)

    def _milestone(self, data: Collection) -> Milestone:
        least, most = forecast(self.world, data, self.delta, self._split_share)
        # The forecast's relative error on today's log fades with that log's share of the data.
        error = self.now.regret / self._hindcast.regret if self._hindcast.regret else 1.0
        fade = float(self._logged.tried.sum() / data.tried.sum()) ** 2
        least = max(most - (most - least) * error**fade, self.world.scope.value_range()[0])
        return Milestone(float(data.episodes[1:].sum()), least, most)

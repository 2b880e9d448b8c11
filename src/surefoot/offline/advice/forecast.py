"""The certificate to be expected from counts that have not been collected yet."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from surefoot.confidence.bellman import bellman_lower, bellman_upper
from surefoot.confidence.choices import Choices
from surefoot.confidence.evidence import Evidence
from surefoot.confidence.regions import cautious_region, likelihood_region
from surefoot.confidence.robust import lower_bound, upper_bound
from surefoot.confidence.scope import Range
from surefoot.model.arrays import Floats
from surefoot.model.criteria import Average, Criterion, Discounted, FiniteHorizon
from surefoot.model.outcomes import Outcomes
from surefoot.offline.advice.smoothing import rounded
from surefoot.offline.advice.world import World
from surefoot.offline.learners import mildly_cautious

# About the shares of delta that `learn` gives. A width depends only on their logarithm.
UPPER_SHARE = 0.1
_HELD_OUT_SHARE = 0.1
_BALL_SHARE = 0.03
_COARSE_CELLS = 16
_REPLAYED_HORIZONS = 7
_STAKES_TRIED = 5
_RUN_COUNTS = 60


@dataclass(frozen=True, eq=False)
class Collection:
    """Batches in order: `tried[b]` observations of each pair, from `episodes[b]` episodes."""

    tried: Floats
    episodes: Floats

    def plus(self, tried: Floats, episodes: float) -> Collection:
        """These batches and one more."""
        return Collection(np.vstack((self.tried, tried)), np.append(self.episodes, episodes))

    def halves(self, world: World) -> tuple[Evidence, Evidence]:
        """The evidence in the earlier and the later half of the transitions."""
        sizes = self.tried.sum(axis=1)
        later = np.clip((np.cumsum(sizes) - sizes.sum() / 2) / sizes, 0, 1)
        return self._part(world, 1 - later), self._part(world, later)

    def _part(self, world: World, shares: Floats) -> Evidence:
        return world.observed(shares @ self.tried, float(shares @ self.episodes), logged=shares[0])


def forecast(world: World, data: Collection, delta: float, split_share: float) -> Range:
    """`guaranteed` and `best_possible` as `learn` computes them, but on expected counts.

    The held-out bounds keep `split_share` of their confidence; 0 if the data cannot be split.
    """
    scope, tried = world.scope, data.tried.sum(axis=0)
    whole = world.observed(tried, data.episodes.sum())
    if whole.pool is not None:
        region = likelihood_region(whole, scope, delta)
        return lower_bound(region, scope).value, upper_bound(region, scope).value
    least = _in_likelihood_ball(world, whole, delta * _BALL_SHARE)
    if split_share:
        least = max(least, _on_held_out(world, data, delta * _HELD_OUT_SHARE * split_share))
    return least, max(least, bellman_upper(whole, scope, delta * UPPER_SHARE).value)


def _in_likelihood_ball(world: World, whole: Evidence, delta: float) -> float:
    seen = whole.outcomes
    # The ball counts distinct outcomes, so it needs whole numbers of them.
    columns = seen.pair, seen.next_state, seen.reward, rounded(seen.weight)
    counted = replace(whole, outcomes=Outcomes.collect(seen.n_pairs, *columns))
    if world.has_continuous_rewards:
        counted = counted.binned(world.scope.reward_range, _COARSE_CELLS)
    return lower_bound(likelihood_region(counted, world.scope, delta), world.scope).value


def _on_held_out(world: World, data: Collection, delta: float) -> float:
    scope, (training, held_out) = world.scope, data.halves(world)
    assert held_out.starts is not None
    most_runs = max((held_out.starts if scope.start is None else held_out.tried).sum(), 1.0)
    policy = mildly_cautious(training, scope)
    least = bellman_lower(held_out, scope, delta, policy).value
    if isinstance(scope.criterion, Average):
        return least
    return max(least, _replayed(world, held_out, policy, most_runs, delta))


def _replayed(
    world: World, held_out: Evidence, policy: Choices, most_runs: float, delta: float
) -> float:
    """The replay bound at its best number of runs. More runs narrow it, but more get stuck."""
    criterion, floor = world.scope.criterion, world.scope.value_range()[0]
    fitted = lower_bound(cautious_region(held_out, 0.0), world.scope, policy)
    mean, variance = world.moments(fitted.values, criterion.gamma)
    discounted, squared, used = (
        world.occupancy(policy, _lengthened(criterion, factor), world.start)
        for factor in (1, 0.5, _REPLAYED_HORIZONS)
    )
    value = float(world.start @ fitted.values)
    spread = squared @ variance + world.start @ (fitted.values - value) ** 2
    taken = np.flatnonzero((used > 1e-12) & (held_out.tried > 0))
    runs = np.geomspace(1, most_runs, _RUN_COUNTS)
    demand, supply = np.outer(runs, used[taken]), held_out.tried[taken]
    # The expected excess of demand over supply, with both taken as Poisson.
    deviation = np.sqrt(demand + supply)
    score = (demand - supply) / deviation
    unserved = deviation * (score * ndtr(score) + np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi))
    at_stake = (discounted * np.maximum(mean - floor, 0.0))[taken]
    excess, nats = max(value - floor, 0.0), np.log(_STAKES_TRIED / delta)
    kept = np.exp(-np.minimum(unserved / demand, 1) @ at_stake / (excess or 1.0))
    spread = kept * spread + kept * (1 - kept) * excess**2
    margin = np.maximum(np.sqrt(2 * nats * spread / runs), nats * kept * excess / runs)
    return floor + max(float((kept * excess - margin).max()), 0.0)


def _lengthened(criterion: Criterion, factor: float) -> Criterion:
    """A criterion that looks `factor` times as far ahead, unless the horizon is fixed."""
    if isinstance(criterion, FiniteHorizon):
        return criterion
    return Discounted(float(np.clip(1 - (1 - criterion.gamma) / factor, 0, 1 - 1e-6)))

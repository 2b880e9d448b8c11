"""The logging policy that leaves the least certified regret after a batch.

The regret is about a maximum over policies of a convex function of the counts, and the counts are
linear in the logger's occupancy. So this is a convex game, solved here by fictitious play: the
bound answers with its most hopeful policy, and the logger with a Frank-Wolfe step.
"""

from dataclasses import dataclass, replace

import numpy as np

from surefoot.confidence.bellman import bellman_upper
from surefoot.confidence.linear import discounted_sum, discounted_visits
from surefoot.model.arrays import Floats
from surefoot.model.layout import Layout
from surefoot.offline.advice.costs import Cost, caution, optimism
from surefoot.offline.advice.world import World
from surefoot.offline.guarantees import is_trivial

_STEPS_PER_ROUND = 2
_MOST_IMPROVEMENTS = 6
_TIE = 1e-9
_WORTH_OF_EARNING = 0.01


@dataclass(frozen=True, eq=False)
class Leeway:
    """The policies within total variation `departure[s]` of `base` in every state s."""

    layout: Layout
    base: Floats
    departure: Floats

    @staticmethod
    def around(layout: Layout, practice: Floats, departure: float | None) -> "Leeway":
        """A limit around the logged counts `practice`. A state with none has no limit."""
        is_limited = (layout.sum_by_state(practice) > 0) & (departure is not None)
        base = layout.shares(np.where(is_limited[layout.pair_state], practice, 1.0))
        return Leeway(layout, base, np.where(is_limited, departure or 0.0, 1.0))

    def best(self, scores: Floats) -> Floats:
        """The policy that moves all that it may from the lowest scores to the highest."""
        state, firsts = self.layout.pair_state, self.layout.state_ptr[:-1]
        order = np.lexsort((scores, state))
        before = np.cumsum(self.base[order]) - self.base[order]
        spare = self.departure[state] - (before - before[firsts][state])
        moved = np.empty(len(state))
        moved[order] = np.where(spare > self.base[order] - _TIE, self.base[order], spare.clip(0))
        top = np.maximum.reduceat(scores, firsts)[state]
        winners = self.layout.shares((scores >= top - _TIE * np.abs(top)) * 1.0)
        return self.base - moved + self.layout.sum_by_state(moved)[state] * winners


def design(
    world: World, leeway: Leeway, tried: Floats, episodes: float, delta: float, rounds: int
) -> Floats:
    """Each pair's probability in the next `episodes`, when each has been `tried` so far."""
    layout, lower = world.layout, caution(world, tried, delta)

    def visits_for(upper: Cost | None) -> Floats:
        return _play(world, leeway, tried, episodes, delta, rounds, lower, upper)

    visits = visits_for(optimism(world, tried, delta))
    if lower.at(tried).sum() > _TIE * np.ptp(world.scope.value_range()) and _is_futile(
        world, tried, episodes * visits, delta
    ):
        # The guarantee can still rise. It will be for a policy made of well-tried actions.
        is_free = (leeway.departure == 1)[layout.pair_state]
        familiar = np.where(is_free, layout.shares(tried + _TIE), leeway.base)
        visits += visits_for(None) + _occupancy(world, familiar)
    is_reached = layout.sum_by_state(visits)[layout.pair_state] > _TIE * visits.sum()
    elsewhere = leeway.base if world.habit is None else leeway.best(world.habit)
    return layout.shares(np.where(is_reached, visits.clip(0), elsewhere))


def _play(
    world: World,
    leeway: Leeway,
    tried: Floats,
    episodes: float,
    delta: float,
    rounds: int,
    lower: Cost,
    upper: Cost | None,
) -> Floats:
    """The visits per episode that most reduce the cost of the lower bound, or of both."""
    response, visits = leeway.base, _occupancy(world, leeway.base)
    # A trace of the base policy stays in case the fitted model is wrong, unless dynamics are known.
    base_weight = world.habit is None
    for step in range(rounds * _STEPS_PER_ROUND):
        expected = tried + episodes * world.shared(visits)
        done, within = divmod(step, _STEPS_PER_ROUND)
        if upper and done and not within:
            upper = optimism(world, expected, delta).after(upper, 2 / (done + 2))
        worth = world.shared(lower.saving(expected) + (upper.saving(expected) if upper else 0.0))
        worth /= worth.max() or 1.0
        if world.habit is not None:
            # Many actions teach the same about the noise, and then the most rewarding will do.
            worth += _WORTH_OF_EARNING * world.habit
        response = _best_response(world, leeway, worth, response)
        visits += (_occupancy(world, response) - visits) * 2 / (step + 2 + base_weight)
    return visits


def _is_futile(world: World, tried: Floats, visits: Floats, delta: float) -> bool:
    """Whether `best_possible` would stay trivial, even if these visits doubled the log."""
    if world.evidence.pool is not None:
        return False
    expected = tried + visits * max(tried.sum() / visits.sum(), 1.0)
    bound = bellman_upper(world.observed(expected), replace(world.scope, start=world.start), delta)
    return is_trivial(-bound.value, world.scope.mirrored())


def _occupancy(world: World, weights: Floats) -> Floats:
    present = discounted_visits(world.chain(weights), world.entry, world.survival)
    return present[world.layout.pair_state] * weights


def _best_response(world: World, leeway: Leeway, worth: Floats, weights: Floats) -> Floats:
    """Policy iteration from `weights`, towards the logger that collects the most `worth`."""
    for _ in range(_MOST_IMPROVEMENTS):
        earned = world.layout.sum_by_state(weights * worth)
        values = discounted_sum(world.chain(weights), earned, world.survival)
        previous, weights = weights, leeway.best(worth + world.survival * (world.matrix @ values))
        if np.allclose(previous, weights):
            break
    return weights

"""What each pair's uncertainty adds to the certified regret.

To first order, a bound's distance from the truth is the sum over pairs of how often its policy
takes the pair, times how far one step of the bound strays there.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from surefoot.confidence.bellman import bellman_upper
from surefoot.confidence.regions import cautious_region
from surefoot.confidence.robust import Bound, lower_bound
from surefoot.confidence.scope import Scope
from surefoot.model.arrays import Floats
from surefoot.model.criteria import Average, Discounted, Total
from surefoot.offline.advice.world import World

_CAUTION = 0.5
_LONG_RUN = Discounted(0.99)
_UNTIL_THE_END = Discounted(0.999)


@dataclass(frozen=True, eq=False)
class Cost:
    """One side of the certificate, as a function of the counts."""

    occupancy: Floats
    deviation: Floats
    """The standard deviation of each pair's reward plus next value."""
    room: Floats
    """How far its mean is from the extreme that an unseen outcome could have."""
    nats: float
    """A ball's radius times its count."""

    def at(self, tried: Floats) -> Floats:
        """Each pair's cost. The step's error is Bernstein's, which approximates the KL ball's."""
        radius = self.nats / (tried + self.nats)
        stake = self._stake(radius)
        return self.occupancy * (self.deviation**2 / (2 * stake) + radius * stake)

    def saving(self, tried: Floats) -> Floats:
        """What one more observation of each pair would take off its cost."""
        radius = self.nats / (tried + self.nats)
        return self.occupancy * self._stake(radius) * radius**2 / self.nats

    def _stake(self, radius: Floats) -> Floats:
        return np.maximum(self.deviation / np.sqrt(2 * radius), self.room + 1e-300)

    def after(self, earlier: Cost, weight: float) -> Cost:
        """This cost, with its occupancy averaged into an earlier one's."""
        return replace(self, occupancy=weight * self.occupancy + (1 - weight) * earlier.occupancy)


def optimism(world: World, tried: Floats, delta: float) -> Cost:
    """The cost in `best_possible`, along the policy that the counts leave most hope for."""
    scope, layout = _steering_scope(world), world.layout
    bound = bellman_upper(world.observed(tried), scope, delta)
    cost = _cost(world, scope, bound, 1.0, delta)
    if world.evidence.pool is not None:
        return cost
    # Untried actions tie for the best, so they share their state's visits.
    untried = layout.shares((tried < 1) * 1.0)
    has_untried = layout.sum_by_state(untried)[layout.pair_state] > 0
    spread = layout.sum_by_state(cost.occupancy)[layout.pair_state] * untried
    return replace(cost, occupancy=np.where(has_untried, spread, cost.occupancy))


def caution(world: World, tried: Floats, delta: float) -> Cost:
    """The cost in `guaranteed`, along the policy that would be learned."""
    scope = _steering_scope(world)
    bound = lower_bound(cautious_region(world.observed(tried), _CAUTION), scope)
    return _cost(world, scope, bound, -1.0, delta)


def _cost(world: World, scope: Scope, bound: Bound, side: float, delta: float) -> Cost:
    assert scope.start is not None
    gamma, sided = scope.criterion.gamma, scope if side > 0 else scope.mirrored()
    mean, variance = world.moments(bound.values, gamma)
    extreme = sided.value_range()[1]
    if scope.states_complete:
        best = max((side * bound.values).max(), 0.0 if scope.can_end else -np.inf)
        extreme = min(extreme, sided.reward_range[1] + gamma * best)
    room = np.maximum(extreme - side * mean, 0.0)
    # Of an untried pair nothing is known, not even that its stand-in's mean is near the extreme.
    room[world.evidence.tried == 0] = np.maximum(room, room.mean())[world.evidence.tried == 0]
    nats = float(np.log(world.layout.n_pairs * scope.steps / delta)) + 4
    occupancy = world.occupancy(bound.policy, scope.criterion, scope.start)
    return Cost(occupancy, np.sqrt(variance), room, nats)


def _steering_scope(world: World) -> Scope:
    """A scope whose bounds rank the actions even while the real ones are trivial."""
    scope, size = world.scope, world.layout.n_states
    if isinstance(scope.criterion, Average):
        # A bound on the gain is as weak as its weakest state, wherever episodes begin.
        return replace(scope, criterion=_LONG_RUN, start=np.full(size, 1 / size))
    criterion = _UNTIL_THE_END if isinstance(scope.criterion, Total) else scope.criterion
    return replace(scope, criterion=criterion, start=world.start)

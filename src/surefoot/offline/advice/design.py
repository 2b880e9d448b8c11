"""The logging policy that leaves the least certified regret after a batch.

The regret is about a maximum over policies of a convex function of the counts, and the counts are
linear in the logger's occupancy. So this is a convex game, solved here by fictitious play: the
bound answers with its most hopeful policy, and the logger with a Frank-Wolfe step.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.confidence.linear import discounted_sum, discounted_visits
from surefoot.model.arrays import Floats
from surefoot.model.layout import Layout
from surefoot.offline.advice.costs import caution, optimism
from surefoot.offline.advice.world import World
from surefoot.offline.learners import plug_in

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
    # Episodes of geometric length make mixtures of policies exact, and stationary.
    survival, layout = 1 - 1 / world.steps, world.layout

    def occupancy(weights: Floats) -> Floats:
        present = discounted_visits(world.chain(weights), world.entry, survival)
        return present[layout.pair_state] * weights

    response, visits = leeway.base, occupancy(leeway.base)
    lower, upper = caution(world, tried, delta), optimism(world, tried, delta)
    is_pooled = world.evidence.pool is not None
    habit = world.weights(plug_in(world.evidence, world.scope), 0) if is_pooled else 0.0
    for step in range(rounds * _STEPS_PER_ROUND):
        expected = tried + episodes * world.shared(visits)
        done, within = divmod(step, _STEPS_PER_ROUND)
        if done and not within:
            upper = optimism(world, expected, delta).after(upper, 2 / (done + 2))
        worth = world.shared(lower.saving(expected) + upper.saving(expected))
        # Under known dynamics many actions teach the same, and then the most rewarding will do.
        worth = worth / (worth.max() or 1.0) + _WORTH_OF_EARNING * habit
        response = _best_response(world, leeway, worth, survival, response)
        # Without them a trace of the base policy stays, in case the fitted model is wrong.
        visits += (occupancy(response) - visits) * 2 / (step + 3 - is_pooled)
    is_reached = layout.sum_by_state(visits)[layout.pair_state] > _TIE * visits.sum()
    return layout.shares(
        np.where(is_reached, visits.clip(0), response if is_pooled else leeway.base)
    )


def _best_response(
    world: World, leeway: Leeway, worth: Floats, survival: float, weights: Floats
) -> Floats:
    """Policy iteration from `weights`, towards the logger that collects the most `worth`."""
    for _ in range(_MOST_IMPROVEMENTS):
        earned = world.layout.sum_by_state(weights * worth)
        values = discounted_sum(world.chain(weights), earned, survival)
        previous, weights = weights, leeway.best(worth + survival * (world.matrix @ values))
        if np.allclose(previous, weights):
            break
    return weights

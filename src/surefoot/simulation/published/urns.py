"""Samples one at a time, for compiled loops that choose each pair from the last outcome.

A pair's next states are drawn ahead in bulk and put in an urn. Taking them out in random order
gives independent draws, while workers and checkpoints still see whole rounds.
"""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.model.arrays import END, Floats, Ints
from surefoot.model.criteria import Average
from surefoot.model.labels import Labels
from surefoot.model.layout import Layout
from surefoot.model.outcomes import Outcomes
from surefoot.model.policy import Policy
from surefoot.simulation.published.terms import Terms
from surefoot.simulation.request import MAX_SAMPLES
from surefoot.solvers.evaluate import evaluate_on_model
from surefoot.solvers.jit import kernel

RESERVE = 2
"""A loop must pause once an urn holds fewer than this, which is what one iteration may take."""
_SMALLEST_URN = 4
_SPARE = 1 / 16


class Stock(NamedTuple):
    """The urns as arrays. `reward` is each pair's scaled mean, which the papers take as known."""

    ptr: NDArray[np.int64]
    next_state: Ints
    balls: Floats
    left: Floats
    reward: Floats


class Urns:
    """Keeps the urns filled, within a total of `samples`.

    The papers have no endings. So where there may be one, `layout` has one more state, which is
    never left, earns nothing and needs no samples.
    """

    def __init__(self, terms: Terms) -> None:
        self.terms, self.sampler, layout = terms, terms.sampler, terms.layout
        request = terms.request
        self.extra = int(
            request.premises.can_end is not False and not isinstance(request.criterion, Average)
        )
        self.layout = Layout(
            Labels(layout.n_states + self.extra),
            layout.actions,
            np.append(layout.state_ptr, np.full(self.extra, layout.n_pairs + 1, dtype=np.int32)),
            np.pad(layout.pair_action, (0, self.extra)),
        )
        self.held, self.limit = Outcomes.empty(layout.n_pairs), 0

    def allow(self, samples: int) -> int:
        """Set the total, and return how many of those loops can count on taking."""
        spare = self.sampler.samples + _SMALLEST_URN * self.terms.n_pairs
        self.terms.require(2 * spare, samples)
        self.limit = samples
        return int((samples - spare) / (1 + _SPARE))

    def feed(self, loop: Callable[[Stock, int], int], iterations: int) -> None:
        """Call `loop(stock, most)`, which returns how many iterations it made, until all are."""
        while iterations > 0 and self._refill():
            stock = self._stock()
            iterations -= loop(stock, iterations)
            self.held = replace(self.held, weight=stock.balls[: len(self.held.weight)])

    def policy(self, weights: Floats) -> Policy:
        """The policy that takes the simulator's pairs in proportion to `weights`."""
        layout = self.terms.layout
        return layout.mixed_policy(layout.shares(weights[: layout.n_pairs]))

    def best_of(self, attempt: Callable[[int], Floats], samples: int) -> Policy:
        """The best of log(1 / delta) attempts, each of which succeeds only with some probability.

        `attempt(iterations)` gives weights of pairs. They are judged on the model of all samples.
        """
        request = self.terms.request
        count = attempts(request.delta)
        iterations = max(self.allow(samples) // count, 1)
        policies = [self.policy(attempt(iterations)) for _ in range(count)]
        model = request.premises.model(self.sampler.total.outcomes)
        values = [evaluate_on_model(each, model, request.criterion).value for each in policies]
        return policies[int(np.argmax(values))]

    def _refill(self) -> bool:
        left = self.held.totals.astype(np.int64)
        size = _SMALLEST_URN + ((self.sampler.total.counts - left) * _SPARE).astype(np.int64)
        wanted = np.where(4 * left < 3 * size, size - left, 0)
        if self.sampler.samples + wanted.sum() > self.limit:
            return False
        if wanted.any():
            drawn = self.sampler.draw(wanted).outcomes
            if not self.extra and (drawn.next_state == END).any():
                raise self.terms.unending()
            held = self.held + replace(drawn, reward=np.zeros(len(drawn.reward)))
            self.held = replace(held, weight=np.rint(held.weight))
        return True

    def _stock(self) -> Stock:
        """The urns and a last, bottomless one for the state after an ending."""
        held, seen = self.held, self.sampler.total.outcomes
        means = np.append(seen.sum_by_pair(seen.weight * seen.reward) / seen.totals, 0.0)
        next_state = np.append(held.next_state, END)
        return Stock(
            np.append(held.ptr, len(next_state)),
            np.where(next_state == END, self.terms.layout.n_states, next_state),
            np.append(held.weight, MAX_SAMPLES),
            np.append(held.totals, MAX_SAMPLES),
            np.clip(self.terms.scaled(means), 0.0, 1.0),
        )


def attempts(delta: float) -> int:
    """How often a method that may fail is repeated."""
    return ceil(log(1 / delta))


@kernel
def pick(weights: Floats, point: float) -> int:
    """The entry in which `point` falls when the weights are laid end to end."""
    for entry in range(len(weights) - 1):
        point -= weights[entry]
        if point < 0:
            return entry
    return len(weights) - 1


@kernel
def take(stock: Stock, pair: int, uniform: float) -> int:
    """A next state from the pair's urn, without replacement."""
    first, last = stock.ptr[pair], stock.ptr[pair + 1]
    ball = first + pick(stock.balls[first:last], np.floor(uniform * stock.left[pair]))
    stock.balls[ball] -= 1
    stock.left[pair] -= 1
    return int(stock.next_state[ball])


@kernel
def normalise(weights: Floats) -> None:
    """Scale to a sum of 1, keeping each weight from a zero that it could never leave."""
    scale = 1 / weights.sum()
    for entry in range(len(weights)):
        weights[entry] = max(weights[entry] * scale, 1e-200)

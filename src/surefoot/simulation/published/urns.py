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

from surefoot.model.arrays import Floats, Ints
from surefoot.model.outcomes import Outcomes
from surefoot.model.policy import Policy
from surefoot.simulation.published.terms import Terms
from surefoot.solvers.evaluate import evaluate_on_model
from surefoot.solvers.jit import kernel

RESERVE = 2
"""A loop must pause once an urn holds fewer than this, which is what one iteration may take."""
_SMALLEST_URN = 4
_SPARE = 1 / 16


class Stock(NamedTuple):
    """The urns as arrays. `reward` is each pair's scaled mean, which the papers take as known."""

    ptr: NDArray[np.int64]
    next_state: NDArray[np.int32]
    balls: Floats
    left: Floats
    reward: Floats


class Urns:
    """Keeps the urns filled, within a total of `samples`."""

    def __init__(self, terms: Terms, samples: int) -> None:
        self.terms, self.sampler, self.limit = terms, terms.sampler, samples
        spare = self.sampler.samples + _SMALLEST_URN * terms.n_pairs
        terms.require(2 * spare, samples)
        self.usable = int((samples - spare) / (1 + _SPARE))
        """The number of samples that loops can count on taking."""
        self.held = Outcomes.empty(terms.n_pairs)

    def feed(self, loop: Callable[[Stock, int], int], iterations: int) -> None:
        """Call `loop(stock, most)`, which returns how many iterations it made, until all are."""
        while iterations > 0 and (stock := self._refill()):
            iterations -= loop(stock, iterations)

    def best_of(self, attempt: Callable[[int], Floats]) -> Policy:
        """The best of log(1 / delta) attempts, each of which succeeds only with some probability.

        `attempt(iterations)` gives weights of pairs. They are judged on the model of all samples.
        """
        request, layout = self.terms.request, self.terms.layout
        count = attempts(request.delta)
        policies = [
            layout.mixed_policy(layout.shares(attempt(max(self.usable // count, 1))))
            for _ in range(count)
        ]
        model = request.premises.model(self.sampler.total.outcomes)
        return max(
            policies, key=lambda each: evaluate_on_model(each, model, request.criterion).value
        )

    def _refill(self) -> Stock | None:
        left = self.held.sum_by_pair(self.held.weight).astype(np.int64)
        size = _SMALLEST_URN + ((self.sampler.total.counts - left) * _SPARE).astype(np.int64)
        wanted = np.where(4 * left < 3 * size, size - left, 0)
        if self.sampler.samples + wanted.sum() > self.limit:
            return None
        if wanted.any():
            self._add(wanted)
        held, seen = self.held, self.sampler.total.outcomes
        rewards = self.terms.scaled(seen.sum_by_pair(seen.weight * seen.reward) / seen.totals)
        return Stock(held.ptr, held.next_state, held.weight, held.sum_by_pair(held.weight), rewards)

    def _add(self, wanted: Ints) -> None:
        drawn = self.sampler.draw(wanted).outcomes
        held = self.held + replace(drawn, reward=np.zeros(len(drawn.reward)))
        self.held = replace(held, weight=np.rint(held.weight))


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

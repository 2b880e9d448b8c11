"""Replay: run a policy on logged transitions, using each at most once and never looking back.

The log is read in order, and each transition goes to the lowest-numbered run that waits at its
pair. The receiver is fixed before the outcome is seen, so every step is a fresh draw from the true
model, and no logging probabilities are needed.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surefoot.confidence.betting import best_prefix_lower
from surefoot.confidence.choices import Choices
from surefoot.confidence.scope import Scope
from surefoot.model.arrays import END, Floats
from surefoot.model.criteria import FiniteHorizon
from surefoot.model.labels import MISSING
from surefoot.solvers.jit import inlined, kernel

_LEAST_WEIGHT = 1e-3
_MOST_RUNS = 1_000_000

Index = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Stream:
    """Transitions in an order that does not depend on their outcomes."""

    n_pairs: int
    pair: Index
    next_state: Index
    reward: Floats
    first_positions: Index
    """Where each episode begins."""
    first_states: Index


@dataclass(frozen=True, eq=False)
class Runs:
    """Replayed returns, with the least and the most that an unfinished run could still earn."""

    low: Floats
    high: Floats
    scope: Scope

    def lower(self, delta: float) -> float:
        """What the policy earns at least, except with probability `delta`."""
        low, high = self.scope.value_range()
        return min(best_prefix_lower(self.low, low, delta), high)

    def upper(self, delta: float) -> float:
        """What the policy earns at most, except with probability `delta`."""
        low, high = self.scope.value_range()
        return max(-best_prefix_lower(-self.high, -high, delta), low)


def replay(stream: Stream, scope: Scope, policy: Choices, rng: np.random.Generator) -> Runs:
    """Run `policy`, which must have been chosen without `stream`, until the data give out."""
    if scope.start is None:
        states, positions = stream.first_states, stream.first_positions
    else:
        count = min(len(stream.pair), _MOST_RUNS)
        states = rng.choice(len(scope.start), count, p=scope.start).astype(np.int32)
        positions = np.zeros(count, dtype=np.int32)
    pairs, weights = policy.at(0)
    slots = (weights.cumsum(axis=1)[states, :-1] <= rng.random((len(states), 1))).sum(axis=1)
    is_finite = isinstance(scope.criterion, FiniteHorizon)
    earned, weight, steps = _run(
        stream.n_pairs,
        stream.pair,
        stream.next_state,
        stream.reward,
        pairs[states, slots],
        positions,
        policy.pairs,
        policy.weights,
        scope.criterion.gamma,
        scope.steps if is_finite else len(stream.pair),
        int(rng.integers(2**31)),
    )
    begun = slice(np.flatnonzero(steps).max(initial=0) + 1)
    return Runs(*completed_returns(earned[begun], weight[begun], steps[begun], scope), scope)


def completed_returns(
    earned: Floats, weight: Floats, steps: NDArray[np.int64], scope: Scope
) -> tuple[Floats, Floats]:
    """The least and the most of earned + weight * (whatever follows after `steps` steps)."""
    tails = np.array([scope.value_range(step) for step in range(scope.steps + 1)])
    low, high = tails[np.minimum(steps, scope.steps)].T
    return earned + weight * low, earned + weight * high


@kernel
def _run(
    n_pairs: int,
    pair: Index,
    next_state: Index,
    reward: Floats,
    first_pairs: Index,
    first_positions: Index,
    pairs: Index,
    weights: Floats,
    gamma: float,
    horizon: int,
    seed: int,
) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """Each run's discounted reward, the weight left on its future, and its length."""
    np.random.seed(seed)  # noqa: NPY002 (Numba's own generator, apart from NumPy's)
    n_runs = len(first_pairs)
    earned, weight, steps = np.zeros(n_runs), np.ones(n_runs), np.zeros(n_runs, dtype=np.int64)
    # At each pair, runs that have not begun wait in a list, and the others in a heap.
    nobody = np.int32(n_runs)
    fresh, waiting = np.full(n_pairs, nobody), np.full(n_pairs, nobody)
    links = np.full((n_runs, 2), nobody)
    for run in range(n_runs - 1, -1, -1):
        if first_pairs[run] != MISSING:
            links[run, 0], fresh[first_pairs[run]] = fresh[first_pairs[run]], run
    for position, at in enumerate(pair):
        if at == MISSING:
            continue
        run = waiting[at]
        if fresh[at] < run and first_positions[fresh[at]] <= position:
            run = fresh[at]
            fresh[at] = links[run, 0]
        elif run < nobody:
            waiting[at] = _merged(links, links[run, 0], links[run, 1])
        else:
            continue
        state = next_state[position]
        earned[run] += weight[run] * reward[position]
        weight[run] *= gamma if state != END else 0.0
        steps[run] += 1
        if weight[run] >= _LEAST_WEIGHT and steps[run] < horizon:
            stage = steps[run] if len(pairs) > 1 else 0
            wanted = pairs[stage, state, _draw(weights, stage, state)]
            if wanted != MISSING:
                links[run, 0] = links[run, 1] = nobody
                waiting[wanted] = _merged(links, waiting[wanted], run)
    return earned, weight, steps


@inlined
def _merged(links: Index, one: int, other: int) -> int:
    """The root of two skew heaps of runs, merged. `len(links)` stands for an empty heap."""
    root, rest = min(one, other), max(one, other)
    node = root
    while rest < len(links):
        child, rest = min(links[node, 1], rest), max(links[node, 1], rest)
        links[node, 1], links[node, 0] = links[node, 0], child
        node = child
    return root


@inlined
def _draw(weights: Floats, stage: int, state: int) -> int:
    slot = 0
    if weights.shape[2] > 1:
        left = np.random.random() - weights[stage, state, 0]  # noqa: NPY002
        while left >= 0 and slot < weights.shape[2] - 1:
            slot += 1
            left -= weights[stage, state, slot]
    return slot

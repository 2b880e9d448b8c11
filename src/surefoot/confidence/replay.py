"""Replay: run a policy on logged transitions, using each at most once and never looking back.

Reading the log in order and handing each transition to the lowest-numbered run that waits at its
pair gives the same runs. The receiver is then fixed before the outcome is seen, so every step is a
fresh draw from the true model, and no logging probabilities are needed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from surefoot.confidence.betting import best_prefix_lower
from surefoot.confidence.choices import Choices
from surefoot.confidence.scope import Scope
from surefoot.model.arrays import END, Floats
from surefoot.model.criteria import FiniteHorizon
from surefoot.model.labels import MISSING
from surefoot.solvers.jit import kernel

_LEAST_WEIGHT = 1e-3
_MOST_STUCK = 0.3
_MOST_RUNS = 2_000_000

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

    @cached_property
    def positions_by_pair(self) -> tuple[Index, Index]:
        """Offsets, and each pair's positions in order, closed by one that is past the end."""
        return _index(self.pair, self.n_pairs)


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
    is_finite = isinstance(scope.criterion, FiniteHorizon)
    earned, weight, steps = _run(
        *stream.positions_by_pair,
        stream.next_state,
        stream.reward,
        states,
        positions,
        policy.pairs,
        policy.weights,
        scope.criterion.gamma,
        scope.steps if is_finite else len(stream.pair),
        int(rng.integers(2**31)),
    )
    return Runs(*completed_returns(earned, weight, steps, scope), scope)


def completed_returns(
    earned: Floats, weight: Floats, steps: NDArray[np.int64], scope: Scope
) -> tuple[Floats, Floats]:
    """The least and the most of earned + weight * (whatever follows after `steps` steps)."""
    tails = np.array([scope.value_range(step) for step in range(scope.steps + 1)])
    low, high = tails[np.minimum(steps, scope.steps)].T
    return earned + weight * low, earned + weight * high


@kernel
def _index(pair: Index, n_pairs: int) -> tuple[Index, Index]:
    offsets = np.ones(n_pairs + 1, dtype=np.int32)
    offsets[0] = 0
    for each in pair:
        offsets[each + 1] += each != MISSING
    for each in range(n_pairs):
        offsets[each + 1] += offsets[each]
    positions, filled = np.full(offsets[-1], len(pair), dtype=np.int32), offsets.copy()
    for position, each in enumerate(pair):
        if each != MISSING:
            positions[filled[each]] = position
            filled[each] += 1
    return offsets, positions


@kernel
def _run(
    offsets: Index,
    positions: Index,
    next_state: Index,
    reward: Floats,
    first_states: Index,
    first_positions: Index,
    pairs: Index,
    weights: Floats,
    gamma: float,
    horizon: int,
    seed: int,
) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """Each run's discounted reward, the weight left on its future, and its length."""
    np.random.seed(seed)  # noqa: NPY002 (Numba's own generator, apart from NumPy's)
    next_unused, hints = np.arange(len(positions), dtype=np.int32), offsets.copy()
    earned, weight = np.zeros(len(first_states)), np.ones(len(first_states))
    steps, stuck, run = np.zeros(len(first_states), dtype=np.int64), 0, 0
    while run < len(first_states) and stuck < 30 + _MOST_STUCK * run:
        state, earliest = first_states[run], first_positions[run]
        while state != END and weight[run] >= _LEAST_WEIGHT and steps[run] < horizon:
            stage = steps[run] if len(pairs) > 1 else 0
            pair = pairs[stage, state, _draw(weights[stage, state])]
            if pair == MISSING:
                stuck += 1
                break
            slot = _first_from(positions, offsets[pair], offsets[pair + 1], hints[pair], earliest)
            while next_unused[slot] != slot:
                next_unused[slot] = next_unused[next_unused[slot]]
                slot = next_unused[slot]
            position, hints[pair] = positions[slot], slot
            if position == len(reward):
                stuck += 1
                break
            next_unused[slot] = slot + 1
            earned[run] += weight[run] * reward[position]
            state, earliest = next_state[position], position + 1
            weight[run] *= gamma if state != END else 0.0
            steps[run] += 1
        run += 1
    return earned[:run], weight[:run], steps[:run]


@kernel
def _draw(weights: Floats) -> int:
    slot = 0
    if len(weights) > 1:
        left = np.random.random() - weights[0]  # noqa: NPY002
        while left >= 0 and slot < len(weights) - 1:
            slot += 1
            left -= weights[slot]
    return slot


@kernel
def _first_from(positions: Index, first: int, last: int, hint: int, earliest: int) -> int:
    """The first slot in first:last whose position is at least `earliest`, sought from `hint`."""
    low, high, stride = hint, hint, 1
    while low > first and positions[low] >= earliest:
        low, high, stride = max(low - stride, first), low, 2 * stride
    while high < last - 1 and positions[high] < earliest:
        low, high, stride = high, min(high + stride, last - 1), 2 * stride
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if positions[middle] < earliest else (low, middle)
    return low

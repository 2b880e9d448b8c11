"""The three sources of samples. Each turns "so many draws of these pairs" into counts."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat, starmap
from math import inf
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np

from surefoot.model.arrays import END, Floats, Ints, entries
from surefoot.model.dynamics import read_step
from surefoot.model.errors import SurefootError
from surefoot.model.labels import plain
from surefoot.model.layout import Layout
from surefoot.model.mdp import MDP
from surefoot.model.outcomes import Outcomes

Rows = tuple[Ints, Floats, Floats]
"""Next states, payoffs, and how often each came."""


@dataclass(frozen=True, eq=False)
class ModelSource:
    """Multinomial draws from a known model, whose cost does not depend on their number."""

    mdp: MDP
    grain: ClassVar[float] = inf
    """A round of n samples is cut into about sqrt(n) / grain chunks."""
    default_budget: ClassVar[int] = 10**15

    def draw(self, pairs: Ints, counts: Ints, rng: np.random.Generator) -> Outcomes:
        """The outcomes of `counts[i]` draws of `pairs[i]`, as row i."""
        model = self.mdp.outcomes.select(pairs)
        drawn, widths = np.zeros(len(model.weight)), np.diff(model.ptr)
        for width in np.unique(widths):
            rows = np.flatnonzero(widths == width)
            cells = entries(model.ptr, rows).reshape(-1, width)
            chances = model.weight[cells]
            drawn[cells] = rng.multinomial(counts[rows], chances / chances.sum(1, keepdims=True))
        return Outcomes.collect(len(pairs), model.pair, model.next_state, model.reward, drawn)


@dataclass(frozen=True, eq=False)
class FunctionSource:
    """A function that takes one step at a call. Only its distinct results are inspected."""

    step: Callable[..., Any]
    layout: Layout
    minimise: bool
    grain: ClassVar[float] = 10.0
    default_budget: ClassVar[int] = 10**8

    def draw(self, pairs: Ints, counts: Ints, rng: np.random.Generator) -> Outcomes:
        """The outcomes of `counts[i]` draws of `pairs[i]`, as row i."""
        requests = zip(pairs.tolist(), counts.tolist(), strict=True)
        parts = [self._draw_pair(pair, count, rng) for pair, count in requests]
        row = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
        next_state, payoff, weight = map(np.concatenate, zip(*parts, strict=True))
        reward = 0.0 - payoff if self.minimise else payoff + 0.0
        return Outcomes.collect(len(parts), row, next_state, reward, weight)

    def _draw_pair(self, pair: int, count: int, rng: np.random.Generator) -> Rows:
        try:
            results = list(starmap(self.step, repeat((*self.layout.labels(pair), rng), count)))
            if len(results) < count:
                raise StopIteration  # The function raised it, and so ended the loop.
        except (Exception, SystemExit) as error:
            raise self._failure(pair, error, "step(state, action, rng)") from error
        try:
            tally = Counter(results)
        except TypeError:
            tally = Counter(self._read(pair, result, as_label=True) for result in results)
        weight = np.fromiter(tally.values(), np.float64, len(tally))
        return *self._read_all(pair, list(tally)), weight

    def _read_all(self, pair: int, results: Sequence[Any]) -> tuple[Ints, Floats]:
        """Whole columns at once where the results are regular; otherwise one by one."""
        if set(map(type, results)) == {tuple} and (widths := set(map(len, results))) in ({2}, {3}):
            payoff = list(map(itemgetter(1), results))
            if set(map(type, payoff)) <= {int, float, np.int64, np.float64}:
                moves = list(map(itemgetter(0, 2) if widths == {3} else itemgetter(0), results))
                known = dict.fromkeys(moves, END)
                for move in known:
                    label, *ended = move if widths == {3} else (move,)
                    known[move] = self._position(pair, label, *ended)
                payoffs = np.array(payoff, dtype=np.float64)
                if np.isfinite(payoffs).all():
                    return np.fromiter(map(known.__getitem__, moves), np.int32), payoffs
        positions, payoffs = zip(*(self._read(pair, result) for result in results), strict=True)
        return np.array(positions), np.array(payoffs)

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {None: END}

    def _position(self, pair: int, label: Any, ended: Any = False) -> int:
        if ended is not False:
            return self._read(pair, (label, 0.0, ended))[0]
        if label not in self._positions:
            self._positions[label] = self._read(pair, (label, 0.0))[0]
        return self._positions[label]

    def _read(self, pair: int, result: Any, *, as_label: bool = False) -> tuple[Any, float]:
        states = self.layout.states
        position, payoff = read_step(plain(result), states, self._place(pair))
        if as_label:
            return None if position == END else states[position], payoff
        return position, payoff

    def _place(self, pair: int) -> str:
        return f"The simulator, at {self.layout.describe(pair)},"

    def _failure(self, pair: int, error: BaseException, call: str) -> SurefootError:
        return SurefootError(
            f"{self._place(pair)} raised {error!r}. It is called as {call}; fix it for that pair."
        )


class VectorisedSource(FunctionSource):
    """A function that takes many steps from one pair at a call."""

    grain: ClassVar[float] = 300.0
    default_budget: ClassVar[int] = 10**10

    def _draw_pair(self, pair: int, count: int, rng: np.random.Generator) -> Rows:
        try:
            result = self.step(*self.layout.labels(pair), rng, count)
        except (Exception, SystemExit) as error:
            raise self._failure(pair, error, "step(state, action, rng, size)") from error
        labels, payoff, ended = self._columns(pair, result, count)
        for bad in payoff[~np.isfinite(payoff)][:1]:
            self._read(pair, (None, bad))
        next_state = np.full(count, END)
        next_state[~ended] = self._all_positions(pair, labels[~ended] if ended.any() else labels)
        # Complex numbers sort by one part and then the other, far faster than rows do.
        keys, weight = np.unique(next_state + 1j * payoff, return_counts=True)
        return keys.real.astype(np.int32), keys.imag, weight.astype(np.float64)

    def _columns(self, pair: int, result: Any, count: int) -> tuple[Any, Floats, Any]:
        try:
            if not isinstance(result, tuple | list) or len(result) not in (2, 3):
                raise TypeError(f"it is not two or three items, but {result!r:.60}")
            labels = result[0]
            if isinstance(labels, list):
                labels = np.fromiter(map(plain, labels), object)
            labels = np.broadcast_to(labels, (count, *np.shape(labels)[1:]))
            payoff = np.broadcast_to(np.asarray(result[1], dtype=np.float64), count)
            ended = np.broadcast_to(np.asarray(result[2] if result[2:] else False, bool), count)
        except (TypeError, ValueError) as error:
            raise SurefootError(
                f"{self._place(pair)} was asked for {count:,} steps, and its result does not fit "
                f"({error}). Return (next_states, rewards) or (next_states, rewards, ended), "
                "each with one entry per step."
            ) from None
        return labels, payoff, ended

    def _all_positions(self, pair: int, labels: Any) -> Ints:
        if labels.dtype == object:
            return np.array([self._position(pair, plain(label)) for label in labels], np.int32)
        distinct, which = np.unique(
            labels, return_inverse=True, axis=0 if labels.ndim > 1 else None
        )
        return np.array([self._position(pair, plain(each)) for each in distinct], np.int32)[which]


Source = ModelSource | FunctionSource

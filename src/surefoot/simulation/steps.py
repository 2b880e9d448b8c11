"""Calling the user's step function, and checking what it returns."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, repeat
from math import isfinite
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from surefoot.model.arrays import END, Floats, Ints, run_starts
from surefoot.model.dynamics import read_step
from surefoot.model.errors import SurefootError
from surefoot.model.labels import plain
from surefoot.model.layout import Layout
from surefoot.model.outcomes import Outcomes

_BLOCK = 256
"""So few results at a time stay in the cache, and do not wake the garbage collector."""

Group = tuple[int, ArrayLike, ArrayLike]
"""A next state, the payoffs that came with it, and how often each did."""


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
        groups = [
            (row, *group)
            for row, (pair, count) in enumerate(zip(pairs.tolist(), counts.tolist(), strict=True))
            for group in self._draw_pair(pair, count, rng)
        ]
        rows, next_states, payoffs, weights = zip(*groups, strict=True)
        sizes, payoff = list(map(len, payoffs)), np.concatenate(payoffs, dtype=np.float64)
        return Outcomes.collect(
            len(pairs),
            np.repeat(rows, sizes),
            np.repeat(next_states, sizes),
            0.0 - payoff if self.minimise else payoff + 0.0,
            np.concatenate(weights, dtype=np.float64),
        )

    def _draw_pair(self, pair: int, count: int, rng: np.random.Generator) -> Iterator[Group]:
        """Count equal results while they repeat. Past that, sort payoffs by next state."""
        step, (state, action) = self.step, self.layout.labels(pair)
        tally: Counter[Any] = Counter()
        payoffs: defaultdict[Any, list[Any]] = defaultdict(list)
        for done in range(0, count, _BLOCK):
            try:
                results = [
                    step(state, action, rng) for _ in repeat(None, min(_BLOCK, count - done))
                ]
            except (Exception, SystemExit) as error:
                raise self._failure(pair, error, "step(state, action, rng)") from error
            if payoffs or len(tally) >= _BLOCK:
                self._sort(pair, results, payoffs)
                continue
            try:
                tally.update(results)
            except TypeError:
                self._sort(pair, dropwhile(_is_hashable, results), payoffs)
        for result, repeats in tally.items():
            position, payoff = self._read_quickly(pair, result)
            yield position, (payoff,), (repeats,)
        for label, seen in payoffs.items():
            yield self._position(pair, label), *self._distinct(pair, seen)

    def _sort(self, pair: int, results: Iterable[Any], payoffs: dict[Any, list[Any]]) -> None:
        for result in results:
            try:
                match result:
                    case (label, payoff):
                        payoffs[label].append(payoff)
                    case (label, payoff, ended):
                        payoffs[None if ended else label].append(payoff)
                    case _:
                        raise TypeError
            except (TypeError, ValueError):
                position, payoff = self._read(pair, result)
                payoffs[None if position == END else self.layout.states[position]].append(payoff)

    def _distinct(self, pair: int, payoffs: list[Any]) -> tuple[ArrayLike, ArrayLike]:
        with suppress(TypeError, OverflowError):
            if np.isfinite(numbers := np.frombuffer(array("d", payoffs))).all():
                return np.unique(numbers, return_counts=True)
        return [self._read(pair, (None, each))[1] for each in payoffs], np.ones(len(payoffs))

    def _read_quickly(self, pair: int, result: Any) -> tuple[int, float]:
        match result:
            case (label, int() | float() as payoff, *rest) if isfinite(payoff) and len(rest) < 2:
                return END if any(rest) else self._position(pair, label), payoff
        return self._read(pair, result)

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {None: END}

    def _position(self, pair: int, label: Any) -> int:
        if label not in self._positions:
            self._positions[label] = self._read(pair, (label, 0.0))[0]
        return self._positions[label]

    def _read(self, pair: int, result: Any) -> tuple[int, float]:
        return read_step(plain(result), self.layout.states, self._place(pair))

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

    def _draw_pair(self, pair: int, count: int, rng: np.random.Generator) -> Iterator[Group]:
        try:
            result = self.step(*self.layout.labels(pair), rng, count)
        except (Exception, SystemExit) as error:
            raise self._failure(pair, error, "step(state, action, rng, size)") from error
        labels, payoff, ended = self._columns(pair, result, count)
        for bad in payoff[~np.isfinite(payoff)][:1]:
            self._read(pair, (None, bad))
        next_state = np.full(count, END)
        next_state[~ended] = self._all_positions(pair, labels[~ended] if ended.any() else labels)
        order = np.argsort(next_state, kind="stable")
        starts = run_starts(next_state[order])
        groups = np.split(payoff[order], starts[1:])
        for position, seen in zip(next_state[order[starts]].tolist(), groups, strict=True):
            yield position, *np.unique(seen, return_counts=True)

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


def _is_hashable(result: Any) -> bool:
    try:
        hash(result)
    except TypeError:
        return False
    return True

"""What the user knows of how the system moves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.model.arrays import END, Floats
from surefoot.model.errors import SurefootError
from surefoot.model.labels import Label, Labels, quoted
from surefoot.model.layout import ActionSets, Layout
from surefoot.model.limits import check_size

MAX_STEP_CALLS = 50_000_000


@dataclass(frozen=True, eq=False)
class StepTable:
    """`step` at every `[pair, noise]`, with payoffs in the user's sign, and each pair's group."""

    next_state: NDArray[np.int32]
    payoff: Floats
    groups: Labels
    group: NDArray[np.int32]


class Dynamics:
    """A known step function, driven by random noise that the log records.

    `step(state, action, noise)` returns `(next_state, reward or cost)`. To end the episode it
    returns None as the next state, or True as a third item. `noise` lists every value that the
    noise can take. All pairs share one unknown distribution of it or, with `group`, those pairs do
    for which `group(state, action)` is the same.
    """

    def __init__(
        self,
        step: Callable[[Any, Any, Any], tuple[Any, ...]],
        states: int | Iterable[Label],
        actions: ActionSets,
        noise: int | Iterable[Label],
        group: Callable[[Any, Any], Label] | None = None,
    ) -> None:
        self.step = step
        self.group = group
        self.layout = Layout.from_labels(states, actions)
        self.noise = Labels(noise, "noise value")
        if not self.noise:
            raise SurefootError("The dynamics have no noise values. List every possible one.")
        calls = self.layout.n_pairs * len(self.noise)
        check_size(
            calls, MAX_STEP_CALLS, "pairs times noise values", "Bin the states or the noise."
        )

    @cached_property
    def table(self) -> StepTable:
        """The step function, called once for each pair and noise value."""
        shape = self.layout.n_pairs, len(self.noise)
        next_state, payoff = np.empty(shape, dtype=np.int32), np.empty(shape)
        groups: dict[Label, int] = {}
        group = np.zeros(shape[0], dtype=np.int32)
        for pair in range(shape[0]):
            state, action = self.layout.labels(pair)
            where = f"at {self.layout.describe(pair)}"
            name = _call(self.group, f"group() {where}", state, action) if self.group else "all"
            group[pair] = groups.setdefault(name, len(groups))
            for position, noise in enumerate(self.noise):
                place = f"step() {where}, noise {quoted(noise)}"
                result = _call(self.step, place, state, action, noise)
                next_state[pair, position], payoff[pair, position] = read_step(
                    result, self.layout.states, place
                )
        return StepTable(next_state, payoff, Labels(groups, "group"), group)

    def __repr__(self) -> str:
        return f"Dynamics({self.layout.n_states:,} states, {len(self.noise):,} noise values)"


def read_step(result: Any, states: Labels, place: str) -> tuple[int, float]:
    """The next state's position (or END) and the payoff that a user's step function returned."""
    if not isinstance(result, tuple | list) or len(result) not in (2, 3):
        raise SurefootError(
            f"{place} returned {result!r}. Return (next_state, reward) or "
            "(next_state, reward, ended)."
        )
    next_state, payoff, *ended = result
    if not isinstance(payoff, Real | np.bool_) or not isfinite(payoff):
        raise SurefootError(f"{place} returned the reward {payoff!r}. Return a finite number.")
    if next_state is None or any(ended):
        return END, float(payoff)
    return states.position(next_state, f"{place} returned an undeclared state"), float(payoff)


def _call(function: Callable[..., Any], place: str, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        raise SurefootError(f"{place} raised {error!r}. Fix the function there.") from error

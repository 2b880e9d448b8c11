"""A question about a log, with every default resolved and every assumption listed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.confidence.budget import failure_chance
from surefoot.confidence.scope import Range, Scope
from surefoot.model.arrays import END, Floats
from surefoot.model.counts import Counts
from surefoot.model.criteria import Average, Criterion, Total, check_criterion
from surefoot.model.distributions import start_distribution
from surefoot.model.dynamics import Dynamics
from surefoot.model.errors import SurefootError, whole_number
from surefoot.model.labels import MISSING, Label, Labels, plain, quoted
from surefoot.model.layout import Layout
from surefoot.model.log import Log
from surefoot.offline.declarations import Allowed, States, declared_layout, restricted
from surefoot.offline.pooled import Pools, match_dynamics
from surefoot.offline.ranges import Ranges

MARKOV = (
    "The state and the action alone set the chances of what follows, and these do not change over "
    "time. Whoever chose the logged actions used no hidden information that affects outcomes, and "
    "no row or episode was left out because of its outcome."
)
STATES_COMPLETE = "There are no states but those in the log"


@dataclass(frozen=True, eq=False)
class Problem:
    """The data, the pairs to choose among, and what is taken as known."""

    data: Log | Counts
    layout: Layout
    scope: Scope
    confidence: float
    assumptions: tuple[str, ...]
    seed: int
    adaptive: bool
    """The logger may have changed from one episode to the next."""
    start_declared: bool
    pools: Pools | None

    @property
    def delta(self) -> float:
        """The chance of failure that all bounds share."""
        return 1 - self.confidence

    @property
    def sign(self) -> float:
        """The factor that turns a maximised reward into the user's units."""
        return -1.0 if self.data.minimise else 1.0

    @property
    def episodes(self) -> Log | None:
        """The data, if they are a log of episodes."""
        return self.data if isinstance(self.data, Log) and not self.data.independent else None

    def rng(self, purpose: int) -> np.random.Generator:
        """A generator of its own for each use of the seed."""
        return np.random.default_rng([self.seed, purpose, 0x5F])


def pose(
    data: Log | Counts,
    criterion: Criterion,
    *,
    confidence: float = 0.95,
    reward_range: Range | None = None,
    return_range: Range | None = None,
    states: States | None = None,
    start: Any = None,
    allowed: Allowed | None = None,
    dynamics: Dynamics | None = None,
    seed: int = 0,
    adaptive: bool = False,
    more_actions: Iterable[Label] = (),
) -> Problem:
    """Check and resolve the arguments that `learn`, `evaluate` and `advise` share."""
    check_criterion(criterion)
    confidence = 1 - failure_chance(confidence)
    if not isinstance(data, Log | Counts):
        raise SurefootError(f"A {type(data).__name__} is not a log. Read it with read_log first.")
    # The ranges are read before any row is set aside, since those rows show what can happen.
    ranges, assumptions = Ranges(data, criterion), [MARKOV, *_order_assumptions(data, adaptive)]
    has_endings = bool((data.next_state == END).any())
    data = data.without_edge_endings() if isinstance(data, Log) else data
    if dynamics is None:
        pools = None
        layout = declared_layout(data, states, allowed, _named_states(start, data), more_actions)
        rewards = ranges.of_rewards(reward_range, return_range)
        is_complete = states is not None or isinstance(criterion, Average)
        can_end = has_endings or _can_end(data, layout, criterion, is_complete)
        assumptions += _scope_assumptions(layout, criterion, states is not None, can_end)
    else:
        pools = _pools(data, dynamics)
        layout = restricted(dynamics.layout, allowed)
        rewards, is_complete = pools.reward_range, True
        can_end = bool((dynamics.table.next_state == END).any())
        assumptions.append(_dynamics_assumption(dynamics))
    returns = ranges.of_returns(return_range, rewards)
    known_start, start_assumption = _start(data, layout.states, start, criterion)
    scope = Scope(criterion, rewards, returns, known_start, is_complete, can_end)
    if scope.value_range()[0] > scope.value_range()[1]:
        raise SurefootError(
            "No return in the declared return range can be made of rewards in their range. "
            "Widen one of the two."
        )
    return Problem(
        data,
        layout,
        scope,
        confidence,
        (*assumptions, *ranges.assumptions, *start_assumption),
        whole_number(seed, "The seed", least=0),
        adaptive,
        start is not None,
        pools,
    )


def _order_assumptions(data: Log | Counts, adaptive: bool) -> list[str]:
    """What lets the log be split and replayed."""
    if isinstance(data, Counts) or (data.n_episodes == 1 and len(data.batch_starts) == 1):
        return []
    unit = "draw" if data.independent else "episode"
    if adaptive:
        return [f"The {unit}s stand in the order of collection, each over before the next began."]
    within = " within each batch" * (len(data.batch_starts) > 1)
    return [
        f"The {unit}s are independent{within}: no outcome of one affected whether, where or how "
        "another was run. If it did, declare the log adaptive."
    ]


def _pools(data: Log | Counts, dynamics: Dynamics) -> Pools:
    if not isinstance(dynamics, Dynamics):
        raise SurefootError(
            f"A {type(dynamics).__name__} is not dynamics. "
            "Pass Dynamics(step, states, actions, noise)."
        )
    if not isinstance(data, Log):
        raise SurefootError("Counts do not hold the noise. Use a log with known dynamics.")
    return match_dynamics(data, dynamics)


def _named_states(start: Any, data: Log | Counts) -> list[Label]:
    """States that `start` gives a chance to. A lone unknown one is left out: it is a mistake."""
    if isinstance(start, Mapping):
        return [plain(state) for state in start]
    if isinstance(start, list | np.ndarray) and len(start) > len(data.states):
        numbered = Labels(len(start))
        return [] if MISSING in numbered.positions(data.states) else list(numbered)
    return []


def _can_end(data: Log | Counts, layout: Layout, criterion: Criterion, is_complete: bool) -> bool:
    """Whether to allow for unseen endings. A state in which nothing was logged may be one."""
    if isinstance(criterion, Total) or not is_complete:
        return True
    return not isinstance(criterion, Average) and len(data.states) < layout.n_states


def _scope_assumptions(
    layout: Layout, criterion: Criterion, states_declared: bool, can_end: bool
) -> list[str]:
    assumptions = [f"There are no actions but these: {layout.actions}."]
    if states_declared:
        assumptions.append(f"There are no states but the {layout.n_states:,} declared.")
    elif isinstance(criterion, Average):
        assumptions.append(
            f"{STATES_COMPLETE}. A long-run average needs this: one unseen trap, however rarely "
            "entered, would decide it, and no amount of data rules that out."
        )
    return assumptions + ["Episodes never end, as none in the log did."] * (not can_end)


def _dynamics_assumption(dynamics: Dynamics) -> str:
    groups = len(dynamics.table.groups)
    shared = "one distribution" if groups == 1 else f"one distribution in each of {groups} groups"
    return (
        f"The system follows the declared dynamics. Their noise takes only the values "
        f"{dynamics.noise}, and is drawn afresh at each step from {shared}."
    )


def _start(
    data: Log | Counts, states: Labels, start: Any, criterion: Criterion
) -> tuple[Floats | None, list[str]]:
    """The start distribution, if it is known, and what is assumed about it."""
    if start is not None:
        return start_distribution(start, states), []
    if isinstance(criterion, Average):
        return None, []
    if not (data.starts.any() if isinstance(data, Counts) else len(data) and not data.independent):
        note = "No start is declared or logged, so every state is an equally likely start."
        return start_distribution(None, states), [note]
    if isinstance(data, Log) and data.n_episodes == 1:
        first = data.states[data.state[0]]
        note = f"Values are from the state {quoted(first)}, where the log's one episode began."
        return start_distribution({first: 1.0}, states), [note]
    return None, ["Future episodes start as the logged ones did, each drawn independently."]

"""The Bellman operator of a region, always from below: upper bounds negate the rewards."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from surefoot.confidence.choices import Choices
from surefoot.confidence.inner import back_up, best_pairs
from surefoot.confidence.linear import discounted_sum
from surefoot.confidence.regions import Balls, Region
from surefoot.confidence.scope import Scope
from surefoot.model.arrays import END, Bools, Floats, entries
from surefoot.model.criteria import Average
from surefoot.model.labels import MISSING

Side = Literal[1, -1]
LOWER: Side = 1
UPPER: Side = -1

_TIE = 1e-11


class RowSolver:
    """Solves the inner problem of a set of balls, starting each row from its last answer."""

    def __init__(self, balls: Balls, side: Side, least_reward: float, is_complete: bool) -> None:
        self.balls, self.is_complete = balls, is_complete
        self.reward = np.maximum(side * balls.centre.reward - balls.slack, least_reward)
        self.shifts = np.full(len(balls.radius), -1.0)
        self.least = np.full(len(balls.radius), np.nan)
        self.worst = np.zeros(len(self.reward))

    def __call__(
        self, rows: NDArray[np.int32], future: Floats, worst_future: float, floor: float
    ) -> Floats:
        """The least mean of reward + future[next state]; only `rows` are brought up to date."""
        centre = self.balls.centre
        back_up(
            rows,
            centre.ptr,
            centre.next_state,
            self.reward,
            centre.weight,
            self.balls.radius,
            self.balls.is_l1,
            self.is_complete,
            np.append(future, 0.0),
            float(worst_future),
            float(floor),
            self.shifts,
            self.least,
            self.worst,
        )
        return self.least


class Operator:
    """(T v)(s): the least value of r + gamma v(s') that the region allows.

    With a `policy` the action is its own. Without one, the lower side takes the best of the
    `usable` pairs, and the upper side, whose rewards are negated, takes the worst of all pairs.
    """

    def __init__(
        self,
        region: Region,
        scope: Scope,
        side: Side,
        policy: Choices | None = None,
        usable: Bools | None = None,
    ) -> None:
        evidence = region.evidence
        self.region, self.side, self.policy, self.layout = region, side, policy, evidence.layout
        self.scope = scope if side == LOWER else scope.mirrored()
        self.gamma = scope.criterion.gamma
        is_complete = evidence.pool is not None
        self.rows = RowSolver(region.pairs, side, self.scope.reward_range[0], is_complete)
        self.usable = (evidence.tried > 0) | (side == UPPER) if usable is None else usable
        self.active = np.flatnonzero(self.usable).astype(np.int32)
        if policy is not None:
            self.active = policy.used(step=0)
        self.taken = Choices.deterministic(np.full(self.layout.n_states, MISSING)).at(0)
        """The pairs and weights, as `[s, k]`, behind the last result."""
        self._floor_state = MISSING

    def __call__(self, values: Floats, step: int = 0, *, keep_actions: bool = False) -> Floats:
        """T applied at `step` to the values of the step after it."""
        worst_future, floor = self._floors(values, step)
        if self.policy is not None and len(self.policy.pairs) > 1:
            self.active = self.policy.used(step)
        least = self.rows(self.active, self.gamma * values, worst_future, floor)
        if self.policy is not None:
            self.taken = self.policy.at(step)
        elif not keep_actions:
            low, high = self.scope.value_range(step)
            # An upper bound needs the very best action. A lower one may prefer the better known.
            tie = _TIE * (high - low) if self.side == LOWER else 0.0
            tried = self.region.evidence.tried
            best = best_pairs(self.layout.state_ptr, self.side * least, tried, self.usable, tie)
            self.taken = best[:, np.newaxis], self.taken[1]
        pairs, weights = self.taken
        return (weights * np.where(pairs == MISSING, floor, least[pairs])).sum(axis=1)

    def _floors(self, values: Floats, step: int) -> tuple[float, float]:
        """The least discounted future and the least target, over outcomes seen or not."""
        scope, landings = self.scope, self.region.landings
        state = int((values if landings is None else np.where(landings, values, np.inf)).argmin())
        is_closed = scope.states_complete or landings is not None
        beyond = np.inf if is_closed else scope.value_range(step + 1)[0]
        beyond = min(beyond, 0.0) if scope.can_end else beyond
        worst_future = self.gamma * min(values[state], beyond)
        floor = scope.reward_range[0] + worst_future
        least = -np.inf if isinstance(scope.criterion, Average) else scope.value_range(step)[0]
        self._floor_state = state if values[state] < beyond and floor >= least else MISSING
        return worst_future, max(floor, least)

    def from_start(self, values: Floats) -> float:
        """The least mean of `values` over the start distributions that remain possible."""
        if self.scope.start is not None:
            return float(self.scope.start @ values)
        floor = values.min() if self.scope.states_complete else self.scope.value_range()[0]
        if self.region.start is None:
            return float(floor)
        rows = RowSolver(self.region.start, self.side, 0.0, is_complete=False)
        return float(rows(np.zeros(1, dtype=np.int32), values, floor, floor)[0])

    def newton_step(self, residual: Floats, is_free: Bools) -> Floats:
        """Solve x = residual + T' x, with T' the slope at the last call; x is 0 unless free."""
        return discounted_sum(self._slope(is_free), residual, self.gamma)

    def _slope(self, is_free: Bools) -> sparse.coo_array:
        """The worst-case chain behind the last result."""
        pairs, weights = self.taken
        centre = self.region.pairs.centre
        owner, slot = np.nonzero((pairs != MISSING) & is_free[:, np.newaxis])
        rows = pairs[owner, slot]
        outcome, lengths = entries(centre.ptr, rows), centre.ptr[rows + 1] - centre.ptr[rows]
        state, successor = np.repeat(owner, lengths), centre.next_state[outcome].astype(np.intp)
        weight = np.repeat(weights[owner, slot], lengths) * self.rows.worst[outcome]
        if self._floor_state != MISSING:
            free = np.flatnonzero(is_free)
            rest = 1 - np.bincount(state, weight, len(is_free))[free]
            state, weight = np.append(state, free), np.append(weight, np.maximum(rest, 0.0))
            successor = np.append(successor, np.full(len(free), self._floor_state))
        goes_on = successor != END
        cells = state[goes_on], successor[goes_on]
        return sparse.coo_array((weight[goes_on], cells), shape=(len(is_free), len(is_free)))

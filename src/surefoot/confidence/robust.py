"""Robust dynamic programming: bounds on values that hold throughout a region."""

from dataclasses import dataclass

import numpy as np

from surefoot.confidence.choices import Choices
from surefoot.confidence.operator import LOWER, UPPER, Operator
from surefoot.confidence.regions import Region
from surefoot.confidence.scope import Scope
from surefoot.model.arrays import Bools, Floats, Ints
from surefoot.model.criteria import Average, FiniteHorizon
from surefoot.model.limits import MAX_STEPS_TIMES_STATES, check_size

_MARGIN = 1e-10
"""What each step gives up, as a share of the range of values, to make a bound strict."""
_NEWTON_STEPS = 100
_EAGER_STEPS = 20
_MOST_SWEEPS = 5_000
_MOST_OUTCOMES_SWEPT = 2e8


@dataclass(frozen=True, eq=False)
class Bound:
    """A bound on the value from the start, with rewards to be maximised, and its workings."""

    value: float
    values: Floats
    """The bound from each state, at step 0. For `Average`, relative values, which bound nothing."""
    q_values: Floats
    """The same for each pair; NaN where the pair was not needed."""
    policy: Choices
    """The policy that was given, or else the one that attains the bound."""


def lower_bound(
    region: Region, scope: Scope, policy: Choices | None = None, usable: Bools | None = None
) -> Bound:
    """What `policy` earns at least or, without one, the best such policy among `usable` pairs.

    By default the tried pairs are usable. The bound on a policy found here is proved only in a
    region that serves every policy, which a Bellman region does not.
    """
    return _bound(Operator(region, scope, LOWER, policy, usable))


def upper_bound(region: Region, scope: Scope, policy: Choices | None = None) -> Bound:
    """What `policy` earns at most or, without one, what any policy does."""
    return _bound(Operator(region, scope, UPPER, policy))


def _bound(operator: Operator) -> Bound:
    criterion, side = operator.scope.criterion, operator.side
    pairs: Ints
    if isinstance(criterion, Average):
        value, values = _gain(operator)
        pairs = operator.taken[0][:, 0]
    elif isinstance(criterion, FiniteHorizon):
        values, pairs = _backward_pass(operator, criterion.steps)
        value = operator.from_start(values)
    else:
        values = _fixed_point(operator)
        value, pairs = operator.from_start(values), operator.taken[0][:, 0]
    value = float(np.clip(value, *operator.scope.value_range()))
    policy = operator.policy or Choices.deterministic(pairs)
    return Bound(side * value + 0.0, side * values, side * operator.rows.least, policy)


def _backward_pass(operator: Operator, steps: int) -> tuple[Floats, Ints]:
    size = operator.layout.n_states
    check_size(steps * size, MAX_STEPS_TIMES_STATES, "steps times states", "Use a discount.")
    values, pairs = np.zeros(size), np.empty((steps, size), dtype=np.int32)
    for step in reversed(range(steps)):
        values = np.clip(operator(values, step), *operator.scope.value_range(step))
        pairs[step] = operator.taken[0][:, 0]
    return values, pairs


def _fixed_point(operator: Operator) -> Floats:
    """Values w that are below the true values V, given only that V >= T V and V >= low.

    Any w will do that has T w > w wherever w > low. (Where w - V took a positive maximum D, we
    would have V >= T(w - D) >= T w - D > w - D = V.) Newton's method finds one in a few steps.
    """
    low, high = operator.scope.value_range()
    margin = _MARGIN * (high - low) + 1e-13 * max(abs(low), abs(high))
    values = np.full(operator.layout.n_states, (low + high) / 2)
    keep_actions = False
    for step in range(_NEWTON_STEPS):
        target = operator(values, keep_actions=keep_actions) - margin
        residual = np.clip(target, low, high) - values
        is_settled = np.abs(residual).max() <= margin / 2
        if is_settled and not keep_actions and ((target + margin > values) | (values <= low)).all():
            return values
        # Changing both players' moves at once can cycle. Taking turns cannot.
        keep_actions = step >= _EAGER_STEPS and not is_settled and operator.side == LOWER
        is_free = ((target > low) | (values > low)) & ((target < high) | (values < high))
        values = np.clip(values + operator.newton_step(residual, is_free), low, high)
    return _rise_from_floor(operator)


def _rise_from_floor(operator: Operator) -> Floats:
    """Plain iteration from the least value. It can be slow, but every iterate is a valid bound."""
    if operator.policy is None and operator.side == LOWER:
        # Iterates bound a policy only if it is the same at every sweep.
        operator.policy = Choices.deterministic(operator.taken[0][:, 0])
    low, high = operator.scope.value_range()
    values = np.full(operator.layout.n_states, low)
    for _ in range(_sweeps_allowed(operator)):
        previous, values = values, np.clip(operator(values), values, high)
        if (values - previous).max() <= _MARGIN * (high - low):
            break
    return values


def _gain(operator: Operator) -> tuple[float, Floats]:
    """The best min(T u - u) found, and its u. Every u bounds the gain of every recurrent class."""
    low, high = operator.scope.value_range()
    values = best_values = np.zeros(operator.layout.n_states)
    best, is_free = -np.inf, np.ones(len(values), dtype=bool)
    for step in range(_EAGER_STEPS + _sweeps_allowed(operator)):
        if step == _EAGER_STEPS:
            values = best_values
        residual = operator(values) - values
        rounding = 1e-14 * np.abs(values).max()
        if (gain := residual.min() - rounding) >= best:
            best, best_values = gain, values
        if np.ptp(residual) <= 1e-7 * (high - low) + rounding:
            break
        residual -= residual.mean()
        # Damped sweeps take over if Newton's method has not settled; they converge when periodic.
        change = operator.newton_step(residual, is_free) if step < _EAGER_STEPS else residual / 2
        values = values + change - change.mean()
    operator(best_values)
    # An ending is one more recurrent class, and earns nothing.
    return min(best, 0.0) if operator.scope.can_end else best, best_values


def _sweeps_allowed(operator: Operator) -> int:
    return int(np.clip(_MOST_OUTCOMES_SWEPT / (len(operator.rows.worst) + 1), 20, _MOST_SWEEPS))

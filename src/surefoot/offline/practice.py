"""The value of logged practice, under the same criterion and start as the policy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surefoot.confidence.bellman import bellman_upper
from surefoot.confidence.betting import average_mean_lower, best_prefix_lower
from surefoot.confidence.budget import divide
from surefoot.confidence.replay import completed_returns
from surefoot.confidence.scope import negated
from surefoot.model.arrays import Floats, Ints, pointers
from surefoot.model.criteria import Average, FiniteHorizon
from surefoot.model.log import Log, relabelled
from surefoot.offline.problem import Problem
from surefoot.offline.sample import Part
from surefoot.solvers.jit import kernel

_NEGLIGIBLE_TAIL = 1e-3
_MANY = 1000
"""With this many whole returns, the chain is not worth its extra assumption."""
_STATIONARY = (
    "Logged practice chose its actions from the current state alone, by the same rule throughout."
)


@dataclass(frozen=True, eq=False)
class Returns:
    """Returns of logged practice from the problem's start, with the worst and best tail if cut."""

    low: Floats
    high: Floats
    are_complete: bool
    """Cut episodes leave too little unknown to matter."""


def practice_upper(part: Part, delta: float) -> tuple[float, tuple[str, ...]]:
    """What logged practice earns at most, except with chance `delta`, and what that assumes."""
    problem, scope = part.sample.problem, part.sample.problem.scope
    bound, assumptions = scope.value_range()[1], []
    if part.sample.has_batches:
        assumptions.append("Logged practice means the first batch of the log.")
    if problem.adaptive:
        assumptions.append("Logged practice means the average of the policies that were logged.")
    shares = divide(delta, returns=3 * (not isinstance(scope.criterion, Average)), chain=1)
    returns = logged_returns(part)
    if returns is not None and problem.adaptive:
        bound = -average_mean_lower(-returns.high, *negated(scope.value_range()), shares["returns"])
    elif returns is not None:
        bound = -best_prefix_lower(-returns.high, -bound, shares["returns"])
    returns_suffice = returns is not None and returns.are_complete and len(returns.low) >= _MANY
    if not problem.adaptive and not returns_suffice:
        by_chain = bellman_upper(part.chain, scope, shares["chain"]).value
        if by_chain < bound:
            bound, assumptions = by_chain, [*assumptions, _STATIONARY]
    return max(bound, scope.value_range()[0]), tuple(assumptions)


def logged_returns(part: Part) -> Returns | None:
    """The returns of the part's episodes, drawn to match a declared start; or None."""
    problem, scope, log = (
        part.sample.problem,
        part.sample.problem.scope,
        part.sample.problem.episodes,
    )
    if log is None or not len(part.episodes) or isinstance(scope.criterion, Average):
        return None
    episodes = problem.rng(purpose=2).permutation(part.episodes)
    if scope.start is not None:
        episodes = _matching_start(log, problem, scope.start, episodes)
    is_found = episodes >= 0
    if not is_found.any() or (problem.adaptive and len(episodes[is_found]) < len(part.episodes)):
        return None
    lengths = np.diff(log.episode_ptr)[episodes] * is_found
    horizon = scope.steps if isinstance(scope.criterion, FiniteHorizon) else len(log)
    steps, gamma = np.minimum(lengths, horizon), scope.criterion.gamma
    earned = _discounted_sums(log.reward, log.episode_ptr[episodes], steps, gamma)
    weight = np.where(log.ended[episodes] & is_found, 0.0, gamma**steps)
    low, high = completed_returns(earned, weight, steps, scope)
    return Returns(low, high, np.mean(high - low) <= _NEGLIGIBLE_TAIL * np.ptp(scope.value_range()))


def _matching_start(log: Log, problem: Problem, start: Floats, episodes: Ints) -> Ints:
    """Draw first states from `start`, and give each the next unused episode that began there.

    A draw that finds none gets -1. Draws end with the last one that is served.
    """
    first = relabelled(log.first_states[episodes], log.states, problem.layout.states)
    wanted = problem.rng(purpose=3).choice(len(start), len(episodes), p=start)
    supply, demand = (pointers(np.bincount(each, minlength=len(start))) for each in (first, wanted))
    place = np.empty(len(wanted), dtype=np.int64)
    place[np.argsort(wanted, kind="stable")] = np.arange(len(wanted))
    place += supply[wanted] - demand[wanted]
    is_served = place < supply[wanted + 1]
    queue = episodes[np.argsort(first, kind="stable")]
    matched = np.where(is_served, queue[np.where(is_served, place, 0)], -1)
    return matched[: np.flatnonzero(is_served).max(initial=-1) + 1]


@kernel
def _discounted_sums(
    reward: Floats, firsts: NDArray[np.int64], steps: NDArray[np.int64], gamma: float
) -> Floats:
    sums = np.zeros(len(firsts))
    for episode, first in enumerate(firsts):
        total = 0.0
        for row in range(first + steps[episode] - 1, first - 1, -1):
            total = reward[row] + gamma * total
        sums[episode] = total
    return sums

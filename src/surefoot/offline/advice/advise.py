"""From a log and a budget of episodes to a logging policy and a projection."""

from collections.abc import Iterable
from math import ceil, inf
from numbers import Real
from typing import Any

import numpy as np

from surefoot.confidence.budget import failure_chance
from surefoot.confidence.scope import Range
from surefoot.model.arrays import Floats
from surefoot.model.counts import Counts
from surefoot.model.criteria import (
    Criterion,
    Discounted,
    FiniteHorizon,
    check_criterion,
)
from surefoot.model.dynamics import Dynamics
from surefoot.model.errors import SurefootError, whole_number
from surefoot.model.labels import Label, Labels, Names
from surefoot.model.layout import Layout
from surefoot.model.limits import check_size
from surefoot.model.log import Log
from surefoot.model.notes import Note
from surefoot.offline.advice.costs import caution, optimism
from surefoot.offline.advice.design import Leeway, design
from surefoot.offline.advice.forecast import UPPER_SHARE
from surefoot.offline.advice.goals import project
from surefoot.offline.advice.results import Advice, Priority
from surefoot.offline.advice.world import World
from surefoot.offline.declarations import Allowed, States, declared_layout, restricted
from surefoot.offline.problem import pose
from surefoot.offline.sample import Sample

_MOST_PAIRS = 20
_MOST_PLANNED = 10**12
_DEFAULT_STEPS = 100
_OUTCOMES_PER_DESIGN = 2e6
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 24


def advise(
    log: Log | Counts | None,
    criterion: Criterion,
    episodes: int,
    *,
    steps: int | None = None,
    regret: float | None = None,
    max_departure: float | None = None,
    confidence: float = 0.95,
    reward_range: Range | None = None,
    return_range: Range | None = None,
    states: States | None = None,
    actions: int | Iterable[Label] | None = None,
    start: Any = None,
    allowed: Allowed | None = None,
    dynamics: Dynamics | None = None,
    seed: int = 0,
    adaptive: bool = False,
) -> Advice:
    """Say how to log the next batch so that `learn` can certify the most from `log + batch`.

    Args:
        log: What has been collected. With None, the advice is to log uniformly, which has the best
            worst case (Xiao et al. 2021, Corollary 2).
        criterion: How rewards add up.
        episodes: The size of the next batch.
        steps: Where its episodes will be cut. By default as in the log.
        regret: A certified regret to project the episodes for. By default half the present one.
        max_departure: From 0 to 1: in each state, the most probability that may move away from
            what the log's first batch did there.
        actions: The actions, where no log shows them.

    The other arguments are those of `learn`. The method is in docs/advice.md.
    """
    check_criterion(criterion)
    failure_chance(confidence)
    _check_goals(regret, max_departure)
    episodes = _planned(episodes, "episodes")
    steps = _planned(_usual_steps(log, criterion) if steps is None else steps, "steps")
    more_actions = Labels(0 if actions is None else actions, "action")
    if log is None or (isinstance(log, Log | Counts) and not len(log)):
        layout = _declared(log, states, more_actions, allowed, dynamics)
        names, minimise = (Names(), False) if log is None else (log.names, log.minimise)
        policy = layout.mixed_policy(layout.shares(np.ones(layout.n_pairs)), names)
        note = Note("With no data, uniform logging has the best worst case. Ask again after it.")
        settings = episodes, steps, criterion, confidence, minimise, names
        return Advice(policy, (), None, *settings, (note,))
    problem = pose(
        log,
        criterion,
        confidence=confidence,
        reward_range=reward_range,
        return_range=return_range,
        states=states,
        start=start,
        allowed=allowed,
        dynamics=dynamics,
        seed=seed,
        adaptive=adaptive,
        more_actions=more_actions,
    )
    sample, layout, delta = Sample(problem), problem.layout, problem.delta * UPPER_SHARE
    tried = sample.whole.evidence.tried
    if not tried.any():
        raise SurefootError("The log took no action that is allowed. Check `allowed`.")
    world = World(sample.whole.evidence, problem.scope, steps)
    leeway = Leeway.around(layout, sample.whole.practice.tried, max_departure)
    work = len(world.outcomes.reward) * problem.scope.steps
    rounds = int(np.clip(_OUTCOMES_PER_DESIGN / work, _FEWEST_ROUNDS, _MOST_ROUNDS))
    weights = design(world, leeway, tried, episodes, delta, rounds)
    costs = optimism(world, tried, delta).at(tried) + caution(world, tried, delta).at(tried)
    visits = episodes * world.visits_per_episode(weights)
    projection, notes = project(sample, world, leeway, weights, episodes, regret, rounds)
    return Advice(
        layout.mixed_policy(weights, log.names),
        _priorities(layout, costs, sample.whole.tried, visits),
        projection,
        episodes,
        steps,
        criterion,
        problem.confidence,
        log.minimise,
        log.names,
        (*notes, *_notes(world, max_departure)),
    )


def _check_goals(regret: object, departure: object) -> None:
    if regret is not None and not (isinstance(regret, Real) and 0 < float(regret) < inf):
        raise SurefootError(f"The regret to aim for must be a positive number, not {regret!r}.")
    if departure is not None and not (isinstance(departure, Real) and 0 <= float(departure) <= 1):
        raise SurefootError(
            f"The departure from practice must be from 0 to 1, not {departure!r}. "
            "To change at most one decision in ten, use 0.1."
        )


def _planned(count: object, what: str) -> int:
    number = whole_number(count, f"The number of {what}")
    check_size(number, _MOST_PLANNED, what, "Plan a smaller batch.")
    return number


def _usual_steps(log: object, criterion: Criterion) -> int:
    """The mean length of the cut episodes, or else the longest, or else what the criterion sees."""
    if isinstance(log, Log) and len(log) and not log.independent:
        lengths = np.diff(log.episode_ptr)
        return int(lengths.max() if log.ended.all() else np.ceil(lengths[~log.ended].mean()))
    if isinstance(criterion, Discounted):
        return min(ceil(3 / (1 - criterion.gamma) - 1e-9), _MOST_PLANNED)
    return criterion.steps if isinstance(criterion, FiniteHorizon) else _DEFAULT_STEPS


def _declared(
    log: Log | Counts | None,
    states: States | None,
    actions: Labels,
    allowed: Allowed | None,
    dynamics: Dynamics | None,
) -> Layout:
    """The pairs that the arguments declare, where there are no data to show any."""
    if isinstance(dynamics, Dynamics):
        return restricted(dynamics.layout, allowed)
    if log is not None:
        states = log.states if states is None and len(log.states) else states
        actions = actions or log.actions
    if states is None and isinstance(allowed, dict):
        states = list(allowed)
    if states is None or (not actions and (allowed is None or callable(allowed))):
        raise SurefootError("With no data, the states and actions are unknown. Declare both.")
    none = np.zeros(0, dtype=np.int32)
    empty = Log(Labels(0), actions, none, none, np.zeros(0), none, np.zeros(1, dtype=np.int64))
    return declared_layout(empty, states, allowed)


def _priorities(
    layout: Layout, costs: Floats, tried: Floats, visits: Floats
) -> tuple[Priority, ...]:
    shares = costs / (costs.sum() or 1.0)
    return tuple(
        Priority(*layout.labels(pair), int(tried[pair]), float(shares[pair]), float(visits[pair]))
        for pair in np.argsort(-shares, kind="stable")[:_MOST_PAIRS]
        if shares[pair] > 1e-9
    )


def _notes(world: World, max_departure: float | None) -> list[Note]:
    notes, pool = [], world.evidence.pool
    if pool is not None and np.ptp(pool) == 0:
        notes.append(
            "Under the known dynamics every step tells as much about the noise as any other, so "
            "there is no need to explore. The logging policy keeps episodes going and, where that "
            "leaves a choice, takes the action that seems best."
        )
    elif max_departure is None:
        notes.append(
            "The logging policy seeks information, not reward, and may take any allowed action. "
            "Limit it with `max_departure` or `allowed`."
        )
    if not world.scope.states_complete:
        notes.append("In a state that the log has not reached, choose an action uniformly.")
    return [Note(note, topic="logging") for note in notes]

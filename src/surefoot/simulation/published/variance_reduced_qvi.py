"""Variance-reduced Q-value iteration, of Sidford, Wang, Wu, Yang and Ye (2018).

Values v only rise, and stay below those of the policy kept beside them. Each epoch halves the
error u: one large batch estimates P v at its start, and small ones follow the change in v.
"""

from math import ceil, log, log2
from typing import NamedTuple

import numpy as np

from surefoot.model.arrays import Floats, Ints
from surefoot.model.criteria import FiniteHorizon
from surefoot.model.outcomes import Outcomes
from surefoot.simulation.published.empirical_qvi import greedy
from surefoot.simulation.published.terms import Terms
from surefoot.simulation.request import Reply, Request


class _Epoch(NamedTuple):
    error: float
    nats: float
    steps: int
    large: float
    small: float


def run(request: Request) -> Reply:
    """About N B^3 / eps^2 samples, for a discount or a finite horizon B."""
    terms = Terms(request, "Variance-reduced QVI")
    is_finite, n = isinstance(request.criterion, FiniteHorizon), terms.n_pairs

    def formula(epsilon: float) -> float:
        return n * sum(each.large + each.steps * each.small for each in _epochs(terms, epsilon))

    epsilon, samples = terms.settle(formula, terms.horizon / 2)
    epochs = _epochs(terms, epsilon)
    # Every batch gets one sample of each pair, and they share the rest in the paper's proportions.
    fixed = request.sampler.samples + n * sum(1 + epoch.steps for epoch in epochs)
    terms.require(fixed, samples)
    scale = (samples - fixed) / formula(epsilon)
    stages = int(terms.horizon) if is_finite else 1
    # The last column is the state after an ending. A finite horizon has a last row of zeros.
    values = np.zeros((stages + is_finite, terms.layout.n_states + 1))
    values[:, -1] = terms.scaled(0.0) * (terms.horizon - np.arange(len(values)))
    pairs = np.tile(terms.layout.state_ptr[:-1], (stages, 1))
    for epoch in epochs:
        sizes = {"large": 1 + int(scale * epoch.large), "small": 1 + int(scale * epoch.small)}
        improve = _sweep_backwards if is_finite else _iterate
        improve(terms, epoch._replace(**sizes), values, pairs)
    return terms.reply(terms.layout.policy(pairs))


def _epochs(terms: Terms, epsilon: float) -> list[_Epoch]:
    horizon, n, epochs = terms.horizon, terms.n_pairs, []
    is_finite = isinstance(terms.request.criterion, FiniteHorizon)
    count = max(ceil(log2(horizon / epsilon)), 1)
    delta = terms.request.delta / count
    for error in horizon / 2.0 ** np.arange(count):
        steps = ceil(horizon if is_finite else 4 * horizon * log(4 * horizon / error))
        nats = log(8 * n * (horizon if is_finite else 1) / delta)
        large = 8192 * horizon**3 * nats / error**2
        epochs.append(
            _Epoch(error, nats, steps, large, 128 * horizon**2 * log(2 * steps * n / delta))
        )
    return epochs


def _iterate(terms: Terms, epoch: _Epoch, stages: Floats, policy: Ints) -> None:
    values, pairs, gamma = stages[0], policy[0], terms.request.criterion.gamma
    anchor = values.copy()
    q_values = base = _cautious_backup(terms, epoch, _batch(terms, epoch.large), anchor)
    for _ in range(epoch.steps):
        _raise(terms, q_values, values, pairs)
        q_values = base + gamma * _cautious_change(terms, epoch, values - anchor)


def _sweep_backwards(terms: Terms, epoch: _Epoch, values: Floats, pairs: Ints) -> None:
    anchor, batch = values.copy(), _batch(terms, epoch.large)
    for step in reversed(range(epoch.steps)):
        base = _cautious_backup(terms, epoch, batch, anchor[step + 1])
        change = _cautious_change(terms, epoch, values[step + 1] - anchor[step + 1])
        _raise(terms, base + change, values[step], pairs[step])


def _batch(terms: Terms, each: float) -> Outcomes:
    return terms.sampler.draw(np.full(terms.n_pairs, int(each))).outcomes.frequencies()


def _cautious_backup(terms: Terms, epoch: _Epoch, batch: Outcomes, anchor: Floats) -> Floats:
    """r + gamma w, where w is below P anchor by Bernstein's inequality."""
    future, alpha = anchor[batch.next_state], epoch.nats / epoch.large
    mean = batch.sum_by_pair(batch.weight * future)
    variance = batch.sum_by_pair(batch.weight * (future - mean[batch.pair]) ** 2)
    margin = np.sqrt(2 * alpha * variance) + (4 * alpha**0.75 + 2 * alpha / 3) * abs(anchor).max()
    rewards = terms.scaled(batch.sum_by_pair(batch.weight * batch.reward))
    return rewards + terms.request.criterion.gamma * (mean - margin)


def _cautious_change(terms: Terms, epoch: _Epoch, change: Floats) -> Floats:
    batch = _batch(terms, epoch.small)
    mean = batch.sum_by_pair(batch.weight * change[batch.next_state])
    return mean - epoch.error / (8 * terms.horizon)


def _raise(terms: Terms, q_values: Floats, values: Floats, pairs: Ints) -> None:
    """Take the greedy action only in the states where it raises the value."""
    best = greedy(terms.layout, q_values)
    states = np.flatnonzero(q_values[best] > values[:-1])
    values[states], pairs[states] = q_values[best[states]], best[states]

"""Empirical Q-value iteration, of Azar, Munos and Kappen (2013)."""

from math import ceil, log

import numpy as np

from surefoot.model.arrays import Floats, Ints
from surefoot.model.layout import Layout
from surefoot.simulation.published.terms import Terms
from surefoot.simulation.request import Reply, Request


def run(request: Request) -> Reply:
    """Repeat Q = r + gamma P max Q from 0, on c B^3 log(N / delta) / eps^2 samples of each pair.

    That makes Q accurate for eps < 1, but its greedy policy only for eps <= sqrt(B / S).
    """
    terms = Terms(request, "Empirical QVI")
    n, horizon, gamma = terms.n_pairs, terms.horizon, request.criterion.gamma
    nats = log(n / request.delta)
    epsilon, samples = terms.settle(lambda eps: n * horizon**3 * nats / eps**2, 1.0)
    terms.draw_evenly(samples)
    model = request.premises.model(request.sampler.total.outcomes)
    rewards = terms.scaled(model.rewards) + model.ending * gamma * horizon * terms.scaled(0.0)
    q_values = rewards
    for _ in range(ceil(log(horizon / epsilon) / -log(gamma)) if gamma else 0):
        values = np.maximum.reduceat(q_values, terms.layout.state_ptr[:-1])
        q_values = rewards + gamma * (model.transitions @ values)
    return terms.reply(terms.layout.policy(greedy(terms.layout, q_values)))


def greedy(layout: Layout, q_values: Floats) -> Ints:
    """Each state's first pair of greatest value."""
    return np.lexsort((-q_values, layout.pair_state))[layout.state_ptr[:-1]]

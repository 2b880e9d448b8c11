"""Stochastic mirror descent on the saddle-point form of an MDP, of Jin and Sidford (2020).

min over |v| <= b, max over distributions mu:  (1 - gamma) q.v + sum mu (r + gamma P v - v)
"""

from math import log

import numpy as np
from numpy.typing import NDArray

from surefoot.model.arrays import Floats
from surefoot.model.criteria import Average
from surefoot.simulation.published.terms import Terms
from surefoot.simulation.published.urns import RESERVE, Stock, Urns, normalise, pick, take
from surefoot.simulation.request import Reply, Request
from surefoot.solvers.jit import kernel


def run(request: Request) -> Reply:
    """Expected loss eps from about N t_mix^2 / eps^2 samples, or N B^4 / eps^2 with a discount.

    The mixing time must cover randomised policies too.
    """
    terms = Terms(request, "Stochastic mirror descent")
    urns, gamma = Urns(terms), request.criterion.gamma
    layout, n = urns.layout, urns.layout.n_pairs
    is_average = isinstance(request.criterion, Average)
    box = 4 * terms.mixing_time() if is_average else 2 * terms.horizon
    horizon = 1.0 if is_average else terms.horizon

    def step_sizes(epsilon: float) -> tuple[float, float, float]:
        gap = epsilon / (3 * horizon)
        return gap, gap / 8, gap / (4 * n * (2 * box + 1) ** 2)

    def formula(epsilon: float) -> float:
        gap, value_step, flow_step = step_sizes(epsilon)
        return 2 * max(16 * layout.n_states * box**2 / value_step, 8 * log(n) / flow_step) / gap

    epsilon, samples = terms.settle(formula, 1e12)
    values, flow, total = np.zeros(layout.n_states), np.full(n, 1 / n), np.full(n, 1 / n)
    start = np.pad(request.premises.simulator.start, (0, urns.extra))
    known = layout.pair_state, start, gamma, box, step_sizes(epsilon)[1:]
    urns.feed(
        lambda stock, most: _descend(stock, most, *known, values, flow, total, terms.sampler.rng),
        urns.allow(samples) // 2,
    )
    return terms.reply(urns.policy(total))


@kernel
def _descend(
    stock: Stock,
    most: int,
    pair_state: NDArray[np.int32],
    start: Floats,
    gamma: float,
    box: float,
    steps: tuple[float, float],
    values: Floats,
    flow: Floats,
    total: Floats,
    rng: np.random.Generator,
) -> int:
    """Both gradients are taken at the old iterate. `total` adds up the flows mu."""
    n, (value_step, flow_step) = len(flow), steps
    for iteration in range(most):
        likely, uniform = pick(flow, rng.random()), int(rng.random() * n)
        future = values[take(stock, uniform, rng.random())]
        advantage = stock.reward[uniform] + gamma * future - values[pair_state[uniform]]
        state, successor = pair_state[likely], take(stock, likely, rng.random())
        first = pick(start, rng.random())
        values[state] += value_step
        values[first] -= (1 - gamma) * value_step
        values[successor] = max(values[successor] - gamma * value_step, -box)
        values[state], values[first] = min(values[state], box), max(values[first], -box)
        flow[uniform] *= np.exp(min(max(flow_step * n * advantage, -30.0), 30.0))
        normalise(flow)
        for pair in range(n):
            total[pair] += flow[pair]
        if min(stock.left[likely], stock.left[uniform]) < RESERVE:
            return iteration + 1
    return most

"""Wang's randomised primal-dual method for a discount (2017, arXiv:1704.01869)."""

from math import log, sqrt

import numpy as np
from numpy.typing import NDArray

from surefoot.model.arrays import Floats
from surefoot.simulation.published.terms import Terms
from surefoot.simulation.published.urns import RESERVE, Stock, Urns, attempts, normalise, pick, take
from surefoot.simulation.request import Reply, Request
from surefoot.solvers.jit import kernel


def run(request: Request) -> Reply:
    """About N tau^4 B^4 / eps^2 samples, for ergodicity tau. Without one it explores the least."""
    terms = Terms(request, "The primal-dual method")
    urns, horizon, gamma = Urns(terms), terms.horizon, request.criterion.gamma
    layout, n = urns.layout, urns.layout.n_pairs
    tau = max(request.ergodicity or 1.0, 1.0)
    even_share = 1 - gamma + (gamma / tau if request.ergodicity else 0.0)
    size = attempts(request.delta) * n * (tau * horizon) ** 4
    _, samples = terms.settle(lambda eps: size / eps**2, horizon)

    def attempt(iterations: int) -> Floats:
        beta = sqrt(log(n + 1) / (2 * n * iterations)) / horizon
        rates = layout.n_states * horizon**2 * beta / 2, beta, even_share, gamma
        values = np.zeros(layout.n_states)
        mass, policy = np.full(layout.n_states, 1 / layout.n_states), layout.shares(np.ones(n))
        total = policy.copy()
        state = values, mass, policy, total, terms.sampler.rng
        urns.feed(
            lambda stock, most: _ascend(stock, most, layout.state_ptr, rates, *state), iterations
        )
        return total

    return terms.reply(urns.best_of(attempt, samples))


@kernel
def _ascend(
    stock: Stock,
    most: int,
    state_ptr: NDArray[np.int32],
    rates: tuple[float, float, float, float],
    values: Floats,
    mass: Floats,
    policy: Floats,
    total: Floats,
    rng: np.random.Generator,
) -> int:
    """`mass` weighs the states, and `total` adds up the policies."""
    (alpha, beta, even_share, gamma), n_states = rates, len(mass)
    horizon = 1 / (1 - gamma)
    for iteration in range(most):
        is_even = rng.random() < even_share
        state = int(rng.random() * n_states) if is_even else pick(mass, rng.random())
        chance = (1 - even_share) * mass[state] + even_share / n_states
        own = policy[state_ptr[state] : state_ptr[state + 1]]
        pair = state_ptr[state] + pick(own, rng.random())
        successor = take(stock, pair, rng.random())
        advantage = stock.reward[pair] + gamma * values[successor] - values[state] - horizon
        factor = np.exp(max(beta * advantage / (chance * policy[pair]), -30.0))
        values[state] += alpha * (1 - (1 - gamma) / (n_states * chance))
        values[successor] = min(max(values[successor] - alpha * gamma, 0.0), horizon)
        values[state] = min(max(values[state], 0.0), horizon)
        mass[state] *= 1 + policy[pair] * (factor - 1)
        policy[pair] *= factor
        normalise(mass)
        normalise(own)
        for each in range(len(total)):
            total[each] += policy[each]
        if stock.left[pair] < RESERVE:
            return iteration + 1
    return most

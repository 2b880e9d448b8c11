"""Wang's primal-dual pi learning for average reward (2017, arXiv:1710.06100)."""

from math import log, sqrt

import numpy as np
from numpy.typing import NDArray

from surefoot.model.arrays import Floats
from surefoot.model.errors import SurefootError
from surefoot.simulation.published.terms import Terms
from surefoot.simulation.published.urns import RESERVE, Stock, Urns, attempts, normalise, pick, take
from surefoot.simulation.request import Reply, Request
from surefoot.solvers.jit import kernel


def run(request: Request) -> Reply:
    """About N (tau t_mix)^2 / eps^2 samples.

    Under every policy, each state's long-run share must be within a factor sqrt(tau) of 1 / S.
    """
    if request.ergodicity is None or request.ergodicity < 1:
        raise SurefootError(
            "Pi learning needs a tau of at least 1 such that, under every policy, each state's "
            "long-run share is within a factor sqrt(tau) of uniform. "
            'Give it with ergodicity= or --ergodicity; or use method="auto".'
        )
    terms = Terms(request, "Pi learning")
    layout, n, t_mix, tau = terms.layout, terms.n_pairs, terms.mixing_time(), request.ergodicity
    size = attempts(request.delta) * n * (tau * t_mix) ** 2
    urns, (_, samples) = Urns(terms), terms.settle(lambda eps: size / eps**2, 1.0)

    def attempt(iterations: int) -> Floats:
        beta = sqrt(log(n) / (2 * n * iterations)) / t_mix
        floor = 1 / (layout.n_states * sqrt(tau))
        rates = layout.n_states * t_mix**2 * beta, beta, float(t_mix), floor
        mass, policy = layout.sum_by_state(np.full(n, 1 / n)), layout.shares(np.ones(n))
        total = policy.copy()
        state = np.zeros(layout.n_states), mass, policy, total, terms.sampler.rng
        urns.feed(
            lambda stock, most: _learn(stock, most, layout.state_ptr, rates, *state), iterations
        )
        return total

    return terms.reply(urns.best_of(attempt, samples))


@kernel
def _learn(
    stock: Stock,
    most: int,
    state_ptr: NDArray[np.int32],
    rates: tuple[float, float, float, float],
    bias: Floats,
    mass: Floats,
    policy: Floats,
    total: Floats,
    rng: np.random.Generator,
) -> int:
    """The flow mu(s, a) is `mass[s] * policy[pair]`, and `total` adds up the policies."""
    alpha, beta, t_mix, floor = rates
    for iteration in range(most):
        state = pick(mass, rng.random())
        own = policy[state_ptr[state] : state_ptr[state + 1]]
        pair = state_ptr[state] + pick(own, rng.random())
        successor = take(stock, pair, rng.random())
        advantage = stock.reward[pair] + bias[successor] - bias[state] - 4 * t_mix - 1
        factor = np.exp(max(beta * advantage / (mass[state] * policy[pair]), -30.0))
        if successor != state:
            bias[state] = min(bias[state] + alpha, 2 * t_mix)
            bias[successor] = max(bias[successor] - alpha, -2 * t_mix)
        mass[state] *= 1 + policy[pair] * (factor - 1)
        policy[pair] *= factor
        normalise(own)
        project(mass, floor)
        for each in range(len(total)):
            total[each] += policy[each]
        if stock.left[pair] < RESERVE:
            return iteration + 1
    return most


@kernel
def project(mass: Floats, floor: float) -> None:
    """Replace m by max(floor, k m), with k such that the sum is 1: the nearest in KL divergence."""
    scale, held = 1 / mass.sum(), -1
    while True:
        count, free = 0, 0.0
        for each in mass:
            count += scale * each <= floor
            free += each * (scale * each > floor)
        if count <= held or free == 0:
            break
        scale, held = (1 - count * floor) / free, count
    for state in range(len(mass)):
        mass[state] = max(floor, scale * mass[state])

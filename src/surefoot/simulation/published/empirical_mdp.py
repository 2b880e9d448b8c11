"""The empirical MDP of Agarwal, Kakade and Yang (2020): solve the model of the samples."""

from math import log

from surefoot.simulation.published.terms import Terms
from surefoot.simulation.request import Reply, Request
from surefoot.solvers.solve import solve


def run(request: Request) -> Reply:
    """Their Theorem 1: c B^3 log(N B / delta) / eps^2 samples of each pair, for eps <= sqrt(B)."""
    terms = Terms(request, "The empirical MDP")
    n, horizon = terms.n_pairs, terms.horizon
    nats = log(n * horizon / request.delta)
    _, samples = terms.settle(lambda eps: n * horizon**3 * nats / eps**2, horizon**0.5)
    terms.draw_evenly(samples)
    model = request.premises.model(request.sampler.total.outcomes)
    return terms.reply(solve(model, request.criterion).policy)

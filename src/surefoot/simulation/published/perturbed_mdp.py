"""The perturbed empirical MDP of Li, Wei, Chi, Gu and Chen (2020)."""

from dataclasses import replace
from math import log

import numpy as np

from surefoot.model.criteria import Discounted
from surefoot.model.notes import Note
from surefoot.model.policy import Policy
from surefoot.simulation.published.terms import Terms
from surefoot.simulation.request import Reply, Request
from surefoot.solvers.solve import solve


def run(request: Request) -> Reply:
    """Their Theorem 1, which holds for every eps up to B."""
    terms = Terms(request, "The perturbed empirical MDP")
    n, horizon = terms.n_pairs, terms.horizon
    epsilon, samples = terms.settle(lambda eps: formula(n, horizon, eps, request.delta), horizon)
    terms.draw_evenly(samples)
    return terms.reply(perturbed_policy(terms, request.criterion.gamma, epsilon))


def formula(n_pairs: int, horizon: float, epsilon: float, delta: float) -> float:
    """N B^3 log(N B / (eps delta)) / eps^2 samples in all, with the constant left out."""
    return n_pairs * horizon**3 * log(n_pairs * horizon / (epsilon * delta)) / epsilon**2


def perturbed_policy(terms: Terms, gamma: float, epsilon: float) -> Policy:
    """The optimum of the samples' model, once Uniform(0, xi) is added to each reward.

    xi = eps / (B N). The paper divides by N^5, which would vanish in floating point; its Remark 1
    allows any exponent from 1.
    """
    model = terms.request.premises.model(terms.sampler.total.outcomes)
    size = epsilon * (1 - gamma) / terms.n_pairs
    if size < 1000 * np.finfo(float).eps / (1 - gamma):
        terms.notes.append(Note("The perturbation is so small that rounding may hide it."))
    noise = terms.width * terms.sampler.rng.uniform(0, size, terms.n_pairs)
    return solve(
        replace(model, rewards=model.rewards + noise, detail=None), Discounted(gamma)
    ).policy

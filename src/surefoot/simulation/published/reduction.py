"""Theorem 1 of Jin and Sidford (2021): average reward by way of a discount."""

from surefoot.model.notes import Note
from surefoot.simulation.published.perturbed_mdp import formula, perturbed_policy
from surefoot.simulation.published.terms import Terms
from surefoot.simulation.request import Reply, Request


def run(request: Request) -> Reply:
    """Solve for gamma = 1 - eps / (9 t_mix) to within eps / (3 (1 - gamma)), by Li et al.

    Their Lemma 3 makes that policy eps-optimal for the average. With Li et al.'s constant c, it
    takes 81 c N t_mix log(3 N / (eps delta)) / eps^3 oblivious samples.
    """
    terms = Terms(request, "Jin and Sidford's reduction")
    t_mix = terms.mixing_time()

    def samples_for(epsilon: float) -> float:
        horizon = 9 * t_mix / epsilon
        return formula(terms.n_pairs, horizon, horizon * epsilon / 3, request.delta)

    epsilon, samples = terms.settle(samples_for, 1.0)
    terms.draw_evenly(samples)
    gamma = 1 - epsilon / (9 * t_mix)
    terms.notes.append(Note(f"The reduction used the discount {gamma:.12g}.", topic="discount"))
    return terms.reply(perturbed_policy(terms, gamma, epsilon / (3 * (1 - gamma))))

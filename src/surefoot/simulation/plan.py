"""Planning from a simulator."""

from concurrent.futures import Executor
from copy import copy
from math import inf
from numbers import Real
from typing import Any

from surefoot.confidence.budget import failure_chance
from surefoot.confidence.scope import Range
from surefoot.model.criteria import Criterion, check_criterion
from surefoot.model.distributions import start_distribution
from surefoot.model.errors import SurefootError, whole_number
from surefoot.model.files import PathLike
from surefoot.model.limits import check_size
from surefoot.model.notes import Note, counted
from surefoot.simulation.checkpoint import Checkpoint
from surefoot.simulation.methods import find_method
from surefoot.simulation.premises import Premises
from surefoot.simulation.request import MAX_SAMPLES, Request
from surefoot.simulation.results import PlanResult
from surefoot.simulation.sampler import Sampler
from surefoot.simulation.simulator import Simulator, checked_range
from surefoot.solvers.progress import progress_bar

__all__ = ["PlanResult", "plan"]


def plan(
    simulator: Simulator,
    criterion: Criterion,
    epsilon: float | None = None,
    budget: int | None = None,
    confidence: float = 0.95,
    method: str = "auto",
    executor: Executor | None = None,
    seed: int = 0,
    *,
    checkpoint: PathLike | None = None,
    start: Any = None,
    reward_range: Range | None = None,
    return_range: Range | None = None,
    mixing_time: float | None = None,
    ergodicity: float | None = None,
    constant: float | None = None,
) -> PlanResult:
    """A policy for the simulated system, with a certificate of how near to the best it is.

    "auto" samples until the certified regret is at most `epsilon`, in the units of the value, or
    until `budget` samples are spent. It always ends, and `result.reached` says which happened.

    The other methods are published ones. Each spends `budget` or, without one, what its theorem
    asks for `epsilon`, times `constant`. Some need bounds on the `mixing_time` and `ergodicity`.

    The result does not depend on the `executor`, which may also be a Dask client. Finished rounds
    are saved in the file `checkpoint`, and a later call resumes from them. `start` and the ranges
    replace the simulator's own.
    """
    check_criterion(criterion)
    simulator = _declared(simulator, start, reward_range, return_range)
    epsilon, budget = _checked_goal(epsilon, budget)
    delta, seed = failure_chance(confidence), whole_number(seed, "The seed", least=0)
    settings = {"mixing_time": mixing_time, "ergodicity": ergodicity, "constant": constant}
    given = {name: _positive(value, name) for name, value in settings.items() if value is not None}
    method, run = find_method(method, criterion, given)
    premises = Premises(simulator, criterion)
    with progress_bar("Sampling", None if epsilon else budget, " samples") as bar:
        sampler = Sampler(simulator.source, simulator.layout.n_pairs, seed, executor, bar)
        if checkpoint is not None:
            sampler.checkpoint = Checkpoint(
                checkpoint, simulator.layout, seed, method, sampler.probe
            )
            if sampler.checkpoint.samples > (budget or inf):
                raise sampler.checkpoint.mismatch("a larger budget")
        reply = run(Request(premises, sampler, epsilon, budget, delta, **given))
    regret = reply.certificate.regret if reply.certificate else inf
    return PlanResult(
        reply.policy,
        reply.certificate,
        sampler.samples,
        (*reply.notes, *_on_resuming(sampler)),
        criterion,
        method,
        simulator.minimise,
        epsilon,
        None if epsilon is None else regret <= epsilon,
    )


def _declared(
    simulator: Simulator, start: Any, reward_range: Range | None, return_range: Range | None
) -> Simulator:
    if not isinstance(simulator, Simulator):
        raise SurefootError(
            f"A {type(simulator).__name__} is not a simulator. Build one with "
            "Simulator(step, states, actions), Simulator.from_mdp or Simulator.from_gymnasium."
        )
    simulator = copy(simulator)
    if start is not None:
        simulator.start = start_distribution(start, simulator.layout.states)
    simulator.reward_range = checked_range(reward_range, "reward_range") or simulator.reward_range
    simulator.return_range = checked_range(return_range, "return_range") or simulator.return_range
    return simulator


def _checked_goal(epsilon: float | None, budget: int | None) -> tuple[float | None, int | None]:
    if epsilon is None and budget is None:
        raise SurefootError(
            "Say when to stop. Give epsilon, the regret to certify; or budget, the number of "
            "samples to spend; or both."
        )
    if budget is not None:
        budget = whole_number(budget, "The budget")
        check_size(budget, MAX_SAMPLES, "samples", "Lower the budget.")
    return None if epsilon is None else _positive(epsilon, "epsilon"), budget


def _positive(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < inf:
        raise SurefootError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def _on_resuming(sampler: Sampler) -> tuple[Note, ...]:
    if not sampler.checkpoint or not sampler.resumed:
        return ()
    text = f"{counted(sampler.resumed, 'sample')} came from the checkpoint."
    if not sampler.checkpoint.is_verified:
        text += (
            " The simulator does not take all its randomness from rng, so whether it has changed "
            "since then could not be checked."
        )
    return (Note(text, topic="checkpoint"),)

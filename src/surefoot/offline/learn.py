"""From a log to a policy, a certificate, an estimate and a verdict."""

from typing import Any

from surefoot.confidence.bellman import bellman_upper
from surefoot.confidence.budget import divide
from surefoot.confidence.certificate import Certificate
from surefoot.confidence.regions import likelihood_region
from surefoot.confidence.robust import upper_bound
from surefoot.confidence.scope import Range
from surefoot.model.counts import Counts
from surefoot.model.criteria import Criterion
from surefoot.model.dynamics import Dynamics
from surefoot.model.errors import SurefootError, did_you_mean
from surefoot.model.log import Log
from surefoot.model.notes import Note
from surefoot.offline import explain
from surefoot.offline.assessment import assess
from surefoot.offline.checks import all_checks, failure_notes
from surefoot.offline.declarations import Allowed, States
from surefoot.offline.estimate import held_out_estimate
from surefoot.offline.guarantees import METHODS, Guarantee, chosen, is_trivial, with_dynamics
from surefoot.offline.practice import practice_upper
from surefoot.offline.problem import STATES_COMPLETE, pose
from surefoot.offline.results import Estimate, LearnResult, Support, Verdict
from surefoot.offline.sample import Sample

# How the chance of failure is divided. It is fixed here, before any data are seen.
_SHARES = {"guaranteed": 0.7, "best_possible": 0.1, "practice": 0.2}
# The estimate comes from a fitted model, and these checks fail when that model is wrong.
_MISFITS = ("memory", "returns", "cuts")


def learn(
    log: Log | Counts,
    criterion: Criterion,
    confidence: float = 0.95,
    method: str = "auto",
    reward_range: Range | None = None,
    return_range: Range | None = None,
    states: States | None = None,
    start: Any = None,
    allowed: Allowed | None = None,
    dynamics: Dynamics | None = None,
    seed: int = 0,
    *,
    adaptive: bool = False,
) -> LearnResult:
    """Learn a policy from a log, and prove what it earns at least and what any policy could.

    Args:
        log: From `read_log` or `sample_log`; or counts, which allow fewer bounds.
        criterion: How rewards add up.
        confidence: The chance that all the certificate's bounds hold together.
        method: "auto" bounds several policies and returns the best. "plug-in" solves
            the empirical model, and "pessimistic" the worst model in an L1 ball (Xiao et al. 2021,
            sections 4 and A.3.1).
        reward_range: The least and the most of one reward, or cost. By default the log's own.
        return_range: The same for the return from any step onwards, under any policy.
        states: Every state there is. By default any step may lead to an unseen, ruinous one.
        start: A state, {state: probability} or an array. By default as the logged episodes start.
        allowed: {state: actions}, a function of state and action, or a boolean `[s, a]` array.
        dynamics: A known step function, so that only its noise has to be learned.
        seed: Chooses the split. Trying several and keeping the best result voids the guarantee.
        adaptive: Set it if the logger learned from earlier episodes. Joined logs need not.

    The bounds and their proofs are in docs/proofs.md.
    """
    if method not in METHODS:
        raise SurefootError(
            f'There is no method "{method}". Choose from {", ".join(METHODS)}.'
            + did_you_mean(method, METHODS)
        )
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
    )
    sample = Sample(problem)
    if not sample.whole.evidence.tried.any():
        raise SurefootError(
            "The log has no transition to learn from. Check its filter and `allowed`."
        )
    log = problem.data
    checks = tuple(all_checks(log, criterion, dynamics)) if isinstance(log, Log) else ()
    failed_checks = [*failure_notes(checks), *explain.reading_warnings(log)]
    doubtful = any(note.topic != "reading" for note in failed_checks)
    guarantee, certificate = certify(sample, method, doubtful=doubtful)
    proved = guarantee.value, problem.sign * certificate.best_possible
    estimate = held_out_estimate(sample, guarantee, proved)
    fitted = assess(sample.whole.evidence, sample.whole.chain, problem.scope, guarantee.policy)
    verdict, reasons = _verdict(certificate, estimate, failed_checks)
    notes = (
        *failed_checks,
        *reasons,
        *explain.width_notes(sample, fitted, proved),
        *explain.optimism_notes(sample, fitted, proved),
        *explain.coverage_notes(
            problem, guarantee.policy, ", where the log took no allowed action"
        ),
        *explain.data_notes(sample),
    )
    visits = fitted.visits / (fitted.visits.sum() or 1.0)
    return LearnResult(
        guarantee.policy.policy(problem.layout, log.names),
        certificate,
        estimate,
        verdict,
        len(log),
        notes,
        criterion,
        method,
        Support(problem.layout, sample.whole.tried, problem.sign * fitted.q_values, visits),
        checks,
        log.reading,
    )


def certify(
    sample: Sample, method: str, *, doubtful: bool = False
) -> tuple[Guarantee, Certificate]:
    """The method's policy, and its bounds together with those on the optimum and on practice."""
    problem, scope, whole = sample.problem, sample.problem.scope, sample.whole.evidence
    has_practice = problem.episodes is not None
    shares = divide(problem.delta, **_SHARES | ({} if has_practice else {"practice": 0.0}))
    assumptions = problem.assumptions
    if problem.pools is None:
        guarantees = METHODS[method](sample, shares["guaranteed"])
        best_possible = bellman_upper(whole, scope, shares["best_possible"]).value
        if method == "pessimistic" and not scope.states_complete:
            assumptions += (f"{STATES_COMPLETE}: the radius of the L1 ball counts them.",)
    else:
        region = likelihood_region(whole, scope, shares["guaranteed"] + shares["best_possible"])
        best_possible = upper_bound(region, scope).value
        guarantees = [with_dynamics(region, scope, method, best_possible)]
    practice = None
    if has_practice:
        practice, assumed = practice_upper(sample.whole.practice, shares["practice"])
        assumptions += assumed
    guarantee = chosen(sample, guarantees, practice)
    return guarantee, Certificate(
        problem.sign * guarantee.value + 0.0,
        problem.sign * max(best_possible, guarantee.value) + 0.0,
        problem.confidence,
        guarantee.method,
        assumptions,
        problem.data.minimise,
        None if practice is None else problem.sign * practice + 0.0,
        is_trivial(guarantee.value, scope),
        doubtful,
    )


def _verdict(
    certificate: Certificate, estimate: Estimate | None, failed_checks: list[Note]
) -> tuple[Verdict, list[Note]]:
    if (certificate.improvement or 0.0) > 0:
        return "certified", []
    if estimate is None or (estimate.gain_low or 0.0) <= 0:
        return "not shown", []
    if not any(note.topic in _MISFITS for note in failed_checks):
        return "likely", []
    reason = (
        "The estimated gain does not count as evidence. It comes from a model of the states that "
        "the log itself contradicts, so its interval leaves out a bias of unknown size."
    )
    return "not shown", [Note(reason, topic="biased estimate")]

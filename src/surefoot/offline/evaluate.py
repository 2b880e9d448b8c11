"""The value of policies that were chosen beforehand, on a model or from a log."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from surefoot.confidence.bellman import bellman_lower, bellman_upper
from surefoot.confidence.budget import divide
from surefoot.confidence.choices import Choices
from surefoot.confidence.regions import likelihood_region
from surefoot.confidence.replay import Stream, replay
from surefoot.confidence.robust import lower_bound, upper_bound
from surefoot.confidence.scope import Range, negated
from surefoot.model.counts import Counts
from surefoot.model.criteria import Criterion, FiniteHorizon
from surefoot.model.dynamics import Dynamics
from surefoot.model.errors import SurefootError
from surefoot.model.labels import MISSING
from surefoot.model.log import Log
from surefoot.model.mdp import MDP
from surefoot.model.notes import Check
from surefoot.model.policy import Policy, Rule, as_policy
from surefoot.offline import explain
from surefoot.offline.assessment import assess
from surefoot.offline.checks import all_checks, failure_notes
from surefoot.offline.declarations import Allowed, States
from surefoot.offline.guarantees import can_replay
from surefoot.offline.problem import Problem, pose
from surefoot.offline.sample import Sample
from surefoot.solvers.evaluate import evaluate_on_model
from surefoot.solvers.results import Evaluation

PolicyLike = Policy | Rule | Sequence[Rule]

_CHOSEN_BEFOREHAND = (
    "The policy was chosen without looking at this log. For a policy learned from it, use the "
    "certificate that came with it."
)


def evaluate(
    policy: PolicyLike,
    mdp_or_log: MDP | Log | Counts,
    criterion: Criterion,
    confidence: float = 0.95,
    reward_range: Range | None = None,
    return_range: Range | None = None,
    states: States | None = None,
    start: Any = None,
    allowed: Allowed | None = None,
    dynamics: Dynamics | None = None,
    seed: int = 0,
    *,
    adaptive: bool = False,
    tol: float | None = None,
) -> Evaluation:
    """The policy's value from the start, with bounds.

    On a model the bounds are certain, to within `tol`, and only `start` applies among the other
    arguments. On a log they hold with probability `confidence`, provided that the policy was chosen
    without that log; the other arguments are those of `learn`.
    """
    return compare(
        {"policy": policy},
        mdp_or_log,
        criterion,
        confidence,
        reward_range,
        return_range,
        states,
        start,
        allowed,
        dynamics,
        seed,
        adaptive=adaptive,
        tol=tol,
    )["policy"]


def compare(
    policies: Mapping[str, PolicyLike],
    mdp_or_log: MDP | Log | Counts,
    criterion: Criterion,
    confidence: float = 0.95,
    reward_range: Range | None = None,
    return_range: Range | None = None,
    states: States | None = None,
    start: Any = None,
    allowed: Allowed | None = None,
    dynamics: Dynamics | None = None,
    seed: int = 0,
    *,
    adaptive: bool = False,
    tol: float | None = None,
) -> dict[str, Evaluation]:
    """`evaluate` for each of {name: policy}, with the confidence divided among them.

    All the intervals hold together, so the one that looks best can be picked afterwards.
    """
    if not isinstance(policies, Mapping) or not policies:
        raise SurefootError("Pass the policies to compare as a dict of name to policy.")
    if not isinstance(mdp_or_log, MDP | Log | Counts):
        raise SurefootError(
            f"A {type(mdp_or_log).__name__} is neither a model nor a log. "
            "Read it with read_model or read_log first."
        )
    named = {name: as_policy(each).aligned(mdp_or_log.names) for name, each in policies.items()}
    if isinstance(mdp_or_log, MDP):
        mdp = mdp_or_log if start is None else mdp_or_log.with_start(start)
        return {name: evaluate_on_model(each, mdp, criterion, tol) for name, each in named.items()}
    problem = pose(
        mdp_or_log,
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
        more_actions={action for each in named.values() for action in each.actions},
    )
    if not len(mdp_or_log):
        raise SurefootError("The log has no transition to evaluate on. Check its filter.")
    evaluator = Evaluator(problem, len(named))
    return {name: evaluator(policy) for name, policy in named.items()}


class Evaluator:
    """Holds what the evaluations of several policies on one log share."""

    def __init__(self, problem: Problem, n_policies: int) -> None:
        self.problem, self.sample = problem, Sample(problem, hold_out_all=True)
        self.delta = problem.delta / n_policies
        self.stream: Stream | None = None
        if self.sample.split is not None and can_replay(problem) and problem.pools is None:
            self.stream = self.sample.split.stream(problem.layout)

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """The tests of the log against the assumptions."""
        data, pools = self.problem.data, self.problem.pools
        if not isinstance(data, Log):
            return ()
        return tuple(
            all_checks(data, self.problem.scope.criterion, pools.dynamics if pools else None)
        )

    def __call__(self, policy: Policy) -> Evaluation:
        """The policy's bounds and fitted value, in the user's units."""
        problem, whole = self.problem, self.sample.whole
        _check_fit(policy, problem)
        choices = Choices.of(policy, problem.layout)
        (low, high), method = self.bounds(choices)
        fitted = assess(whole.evidence, whole.chain, problem.scope, choices)
        notes = (
            *failure_notes(self.checks),
            *explain.reading_warnings(problem.data),
            *explain.width_notes(self.sample, fitted, (low, high)),
            *explain.coverage_notes(problem, choices, ""),
        )
        return Evaluation(
            problem.sign * min(max(fitted.value, low), high) + 0.0,
            *(negated((low, high)) if problem.data.minimise else (low, high)),
            policy=policy,
            criterion=problem.scope.criterion,
            method=method,
            minimise=problem.data.minimise,
            confidence=problem.confidence,
            assumptions=problem.assumptions + (_CHOSEN_BEFOREHAND,) * (problem.pools is None),
            notes=notes,
            checks=self.checks,
            reading=problem.data.reading,
        )

    def bounds(self, choices: Choices) -> tuple[Range, str]:
        """The proved interval, with rewards to be maximised, and the name of its method."""
        scope, evidence = self.problem.scope, self.sample.whole.evidence
        if self.problem.pools is not None:
            # This region serves every policy at once, so nothing needs dividing.
            region = likelihood_region(evidence, scope, self.problem.delta)
            low, high = (
                bound(region, scope, choices).value for bound in (lower_bound, upper_bound)
            )
            return (low, high), "likelihood ball of the noise"
        shares = divide(self.delta / 2, bellman=1, replay=self.stream is not None)
        low = bellman_lower(evidence, scope, shares["bellman"], choices).value
        high, method = (
            bellman_upper(evidence, scope, shares["bellman"], choices).value,
            "Bellman bound",
        )
        if self.stream is not None:
            runs = replay(self.stream, scope, choices, self.problem.rng(purpose=1))
            low, high = (
                max(low, runs.lower(shares["replay"])),
                min(high, runs.upper(shares["replay"])),
            )
            method = "Bellman bound and replay"
        return (min(low, high), max(low, high)), method


def _check_fit(policy: Policy, problem: Problem) -> None:
    criterion, states = problem.scope.criterion, problem.layout.states
    if policy.steps > 1 and (
        not isinstance(criterion, FiniteHorizon) or policy.steps < criterion.steps
    ):
        raise SurefootError(
            f"The policy has rules for {policy.steps} steps only. "
            f"Evaluate it with a horizon of at most {policy.steps}."
        )
    if (states.positions(policy.states) == MISSING).all():
        raise SurefootError(
            f"The policy's states ({policy.states}) are not the log's ({states}). "
            "Read the log with the columns and bins that the policy was made for."
        )

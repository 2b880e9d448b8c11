"""Each method's policy, with the lower bound that is proved for it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefoot.confidence.bellman import bellman_lower
from surefoot.confidence.budget import divide
from surefoot.confidence.choices import Choices
from surefoot.confidence.evidence import Evidence
from surefoot.confidence.regions import Region, l1_region, likelihood_region
from surefoot.confidence.replay import replay
from surefoot.confidence.robust import lower_bound
from surefoot.confidence.scope import Scope
from surefoot.model.arrays import run_starts
from surefoot.model.criteria import Average
from surefoot.offline import learners
from surefoot.offline.assessment import assess
from surefoot.offline.learners import Learner
from surefoot.offline.problem import Problem
from surefoot.offline.sample import Sample
from surefoot.offline.split import Split
from surefoot.solvers.threads import mapped

_BALL = "likelihood ball"
_COARSE_CELLS = 16
_SMALL_SACRIFICE = 0.02
_TRIVIAL = 1e-3
"""A guarantee within this share of the range from its bottom says nothing."""


@dataclass(frozen=True, eq=False)
class Guarantee:
    """`policy` earns at least `value`. `learner` repeats its choice on other data."""

    value: float
    policy: Choices
    method: str
    learner: Learner
    held_out_policy: Choices | None = None
    """The policy as the training part chose it, if it did."""


def is_trivial(value: float, scope: Scope) -> bool:
    """Whether a lower bound is hardly more than the ranges alone give."""
    low, high = scope.value_range()
    return value <= low + _TRIVIAL * (high - low) and low < high


def auto(sample: Sample, delta: float) -> list[Guarantee]:
    """The likelihood ball's robust policy, and cautious policies tested on held-out data."""
    scope, whole = sample.problem.scope, sample.whole.evidence
    shares = divide(delta, ball=1, held_out=11 * (sample.split is not None))
    regions = list(likelihood_regions(whole, scope, shares["ball"]))
    bound = max((lower_bound(region, scope) for region in regions), key=lambda each: each.value)
    learner = partial(learners.robust, delta=shares["ball"])
    guarantees = [Guarantee(bound.value, bound.policy, _BALL, learner)]
    if sample.split is None:
        guarantees.append(_in_ball(learners.mildly_cautious, whole, regions, scope))
    else:
        # A bound holds whatever is done in states that only the held-out part reached.
        guarantees += [
            replace(each, policy=each.policy.completed(bound.policy))
            for each in _held_out(sample, sample.split, shares["held_out"])
        ]
    if all(is_trivial(each.value, scope) for each in guarantees):
        policy = learners.mildly_cautious(whole, scope)
        return [Guarantee(scope.value_range()[0], policy, "ranges alone", learners.mildly_cautious)]
    return guarantees


def chosen(sample: Sample, guarantees: list[Guarantee], practice: float | None) -> Guarantee:
    """The best of guarantees that all hold together.

    One that does not beat the bound on `practice` may belong to a poor policy that is merely well
    known. So then the policies that held-out data rate clearly below another are set aside first.
    """
    best = max(guarantees, key=lambda each: each.value)
    if len(guarantees) == 1 or (practice is not None and best.value > practice):
        return best
    part = sample.whole if sample.split is None or not sample.held_out.size else sample.held_out
    fits = [assess(part.evidence, part.chain, sample.problem.scope, g.policy) for g in guarantees]
    bar = max(fit.value - fit.downside - fit.error for fit in fits)
    rivals = [g for g, fit in zip(guarantees, fits, strict=True) if fit.value + fit.error >= bar]
    return max(rivals, key=lambda each: each.value)


def plug_in(sample: Sample, delta: float) -> list[Guarantee]:
    """The plug-in policy. It was chosen on these data, so its bound must serve every policy."""
    scope, whole = sample.problem.scope, sample.whole.evidence
    return [_in_ball(learners.plug_in, whole, likelihood_regions(whole, scope, delta), scope)]


def pessimistic(sample: Sample, delta: float) -> list[Guarantee]:
    """The robust policy of the paper's L1 ball, with its worst value there."""
    scope = sample.problem.scope
    bound = lower_bound(l1_region(sample.whole.evidence, scope, delta), scope)
    learner = partial(learners.pessimistic, delta=delta)
    return [Guarantee(bound.value, bound.policy, "L1 ball", learner)]


METHODS: dict[str, Callable[[Sample, float], list[Guarantee]]] = {
    "auto": auto,
    "plug-in": plug_in,
    "pessimistic": pessimistic,
}


def with_dynamics(region: Region, scope: Scope, method: str, best_possible: float) -> Guarantee:
    """Under known dynamics one region holds the noise, and serves every policy without a split.

    "auto" takes the plug-in policy, which is the better guess, unless that costs much guarantee.
    """
    robust = lower_bound(region, scope)
    likeliest = lower_bound(region, scope, learners.plug_in(region.evidence, scope))
    is_close = robust.value - likeliest.value <= _SMALL_SACRIFICE * (best_possible - robust.value)
    bound = likeliest if method == "plug-in" or (method == "auto" and is_close) else robust
    return Guarantee(bound.value, bound.policy, "likelihood ball of the noise", learners.plug_in)


def likelihood_regions(evidence: Evidence, scope: Scope, delta: float) -> Iterator[Region]:
    """Likelihood balls over exact and over coarse rewards, since they need outcomes to repeat."""
    seen, is_exact = evidence.outcomes, not evidence.slack
    if is_exact:
        yield likelihood_region(evidence, scope, delta / 2)
    if not is_exact or len(seen.reward) > 2 * len(run_starts(seen.pair, seen.next_state)):
        coarse = evidence.binned(scope.reward_range, _COARSE_CELLS)
        yield likelihood_region(coarse, scope, delta / 2)


def can_replay(problem: Problem) -> bool:
    """Whether runs have a start to begin from, and a return to add up."""
    has_start = problem.start_declared or problem.episodes is not None
    return has_start and not isinstance(problem.scope.criterion, Average)


def _in_ball(
    learner: Learner, evidence: Evidence, regions: Iterable[Region], scope: Scope
) -> Guarantee:
    policy = learner(evidence, scope)
    value = max(lower_bound(region, scope, policy).value for region in regions)
    return Guarantee(value, policy, _BALL, learner)


def _held_out(sample: Sample, split: Split, delta: float) -> list[Guarantee]:
    problem, scope, rows = sample.problem, sample.problem.scope, len(split.log)
    training, held_out = sample.training.evidence, sample.held_out.evidence
    policies = mapped(lambda learner: learner(training, scope), learners.CANDIDATES, rows)
    distinct = [
        at
        for at, policy in enumerate(policies)
        if not any(np.array_equal(policy.pairs, earlier.pairs) for earlier in policies[:at])
    ]
    # The number of candidates is settled before the held-out part is seen.
    shares = divide(delta * split.share / len(distinct), bellman=1, replay=3 * can_replay(problem))
    stream = split.stream(problem.layout) if shares["replay"] else None

    def tested(at: int) -> Guarantee:
        policy = policies[at]
        value = bellman_lower(held_out, scope, shares["bellman"], policy).value
        bounds = [(value, "Bellman bound on held-out data")]
        if stream is not None:
            value = replay(stream, scope, policy, problem.rng(purpose=1)).lower(shares["replay"])
            bounds.append((value, "replay of held-out data"))
        value, method = max(bounds)
        return Guarantee(value, policy, method, learners.CANDIDATES[at], policy)

    return mapped(tested, distinct, rows)

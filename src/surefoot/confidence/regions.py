"""How far each pair's true distribution of outcomes can be from the observed one.

The proofs are in docs/proofs.md. Every region holds at all sample sizes at once.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, xlogy

from surefoot.confidence.budget import open_ended_share
from surefoot.confidence.choices import Choices
from surefoot.confidence.evidence import Evidence
from surefoot.confidence.scope import Scope
from surefoot.model.arrays import Bools, Floats
from surefoot.model.criteria import Average
from surefoot.model.labels import MISSING
from surefoot.model.outcomes import Outcomes

_CONCENTRATIONS = 2.0 ** np.arange(-3, 7)[:, np.newaxis]


@dataclass(frozen=True, eq=False)
class Balls:
    """Row k has centre `centre`, whose weights sum to 1, and radius `radius[k]`.

    The distance is KL(centre || truth) or, with `is_l1`, the L1 distance between next states.
    """

    centre: Outcomes
    radius: Floats
    is_l1: bool = False
    slack: Floats | float = 0.0
    """How far each outcome's reward may be from the recorded one."""


@dataclass(frozen=True, eq=False)
class Region:
    """A ball for each pair and, unless it is known, one for the start."""

    evidence: Evidence
    pairs: Balls
    start: Balls | None
    landings: Bools | None = None
    """If given, unseen outcomes lead to these states only. No proof rests on such a region."""


def bellman_region(
    evidence: Evidence, scope: Scope, delta: float, policy: Choices | None = None
) -> Region:
    """The region for one fixed vector of values per step: the optimum's, or `policy`'s.

    The radius is (log(K / delta) + c(N)) / N for K rows, where c(N) is the regret of Cover and
    Ordentlich's universal portfolio over two assets. The policy must not depend on `evidence`.
    """
    if policy is None:
        share = _share_of_each_row(evidence, scope) / scope.steps
    else:
        # Which states the log reached is chance, so the policy's rules for the others count too.
        stages = policy.pairs[: scope.steps]
        rows = np.count_nonzero(stages != MISSING) + policy.unlisted
        share = 1 / (rows * scope.steps / len(stages) + 1)

    def balls(counts: Outcomes) -> Balls:
        tried = counts.totals
        return _balls(counts, portfolio_regret(tried) - np.log(delta * share))

    return _region(evidence, balls(evidence.outcomes), balls(_first_states(evidence)), scope)


def likelihood_region(evidence: Evidence, scope: Scope, delta: float) -> Region:
    """The region that holds the true model, and so serves every policy at once."""
    starts = _first_states(evidence)
    if evidence.pool is None:
        cost = -np.log(delta * _share_of_each_row(evidence, scope))
        pairs = _open_likelihood_balls(evidence.outcomes, cost)
    else:
        cost = np.log((evidence.pool.max() + 1 + _learns_start(scope)) / delta)
        pairs = _declared_likelihood_balls(evidence.outcomes, cost)
    return _region(evidence, pairs, _open_likelihood_balls(starts, cost), scope)


def l1_region(evidence: Evidence, scope: Scope, delta: float) -> Region:
    """The region of Xiao et al. (2021), Lemma 5, with Hoeffding's bound for the mean rewards.

    The paper takes the rewards as known. Here they get half of `delta`.
    """
    counts, layout = evidence.outcomes, evidence.layout
    successors, rows = layout.n_states + scope.can_end, layout.n_pairs + _learns_start(scope)
    tried = np.maximum(counts.totals, 1)
    mean = counts.sum_by_pair(counts.weight * counts.reward) / tried
    merged = Outcomes.collect(
        counts.n_pairs, counts.pair, counts.next_state, mean[counts.pair], counts.weight
    )
    slack = _reward_slack(tried, scope, delta / (2 * rows))

    def balls(seen: Outcomes) -> Balls:
        return Balls(
            seen.frequencies(), l1_radius(seen.totals, successors, rows, delta / 2), is_l1=True
        )

    pairs = replace(balls(merged), slack=slack[merged.pair] + evidence.slack)
    return Region(evidence, pairs, balls(_first_states(evidence)) if _learns_start(scope) else None)


def cautious_region(evidence: Evidence, caution: float, landings: Bools | None = None) -> Region:
    """Balls of radius caution / N. They guide the choice of a policy, and prove nothing."""
    return Region(evidence, _balls(evidence.outcomes, caution), None, landings)


def portfolio_regret(count: Floats) -> Floats:
    """c(N) = log(sqrt(pi) Gamma(N + 1) / Gamma(N + 1/2)), of Cover and Ordentlich (1996)."""
    # Past 1e6 the difference of log-gammas loses digits; Gautschi's inequality bounds it above.
    exact = gammaln(count + 1) - gammaln(count + 0.5)
    return np.log(np.pi) / 2 + np.where(count < 1e6, exact, np.log1p(count) / 2)


def l1_radius(count: Floats, n_states: int, n_pairs: int, delta: float) -> Floats:
    """beta(N) = 2 sqrt((S ln 2 + ln(N+ (N + 1) SA / delta)) / (2 N+)), where N+ = max(N, 1)."""
    positive = np.maximum(count, 1)
    union = np.log(positive * (count + 1) * n_pairs / delta)
    return 2 * np.sqrt((n_states * np.log(2) + union) / (2 * positive))


def _reward_slack(tried: Floats, scope: Scope, delta: float) -> Floats:
    """Hoeffding's two-sided bound on a mean reward, with delta / (N (N + 1)) spent at count N."""
    low, high = scope.reward_range
    return (high - low) * np.sqrt(np.log(2 * tried * (tried + 1) / delta) / (2 * tried))


def _open_likelihood_balls(counts: Outcomes, cost: float) -> Balls:
    """Balls for outcomes that nobody listed. The first sighting of each one buys its place."""
    distinct, tried = np.diff(counts.ptr), counts.totals
    repeats = replace(counts, weight=counts.weight - 1)
    terms = distinct * np.log(_CONCENTRATIONS) + gammaln(_CONCENTRATIONS)
    terms -= gammaln(_CONCENTRATIONS + tried)
    log_mixture = np.logaddexp.reduce(terms, axis=0) - np.log(len(_CONCENTRATIONS))
    log_mixture += counts.sum_by_pair(gammaln(counts.weight))
    return _balls(repeats, cost + _best_log_likelihood(repeats) - log_mixture)


def _declared_likelihood_balls(counts: Outcomes, cost: float) -> Balls:
    """Balls for a complete list of outcomes, from the Dirichlet(1/2) mixture."""
    half = np.diff(counts.ptr) / 2
    log_mixture = gammaln(half) - gammaln(counts.totals + half)
    log_mixture += counts.sum_by_pair(gammaln(counts.weight + 0.5) - gammaln(0.5))
    return _balls(counts, cost + _best_log_likelihood(counts) - log_mixture)


def _best_log_likelihood(counts: Outcomes) -> Floats:
    return counts.sum_by_pair(xlogy(counts.weight, counts.frequencies().weight))


def _balls(counts: Outcomes, nats: Floats | float) -> Balls:
    radius = np.where(counts.totals > 0, nats / np.maximum(counts.totals, 1), np.inf)
    return Balls(counts.frequencies(), radius)


def _first_states(evidence: Evidence) -> Outcomes:
    """The start as one more row, with no reward and the first states as its outcomes."""
    if evidence.starts is None:
        return Outcomes.empty(1)
    seen = np.flatnonzero(evidence.starts).astype(np.int32)
    return Outcomes(np.array([0, len(seen)]), seen, np.zeros(len(seen)), evidence.starts[seen])


def _learns_start(scope: Scope) -> bool:
    return scope.start is None and not isinstance(scope.criterion, Average)


def _share_of_each_row(evidence: Evidence, scope: Scope) -> float:
    if scope.states_complete:
        return 1 / (evidence.layout.n_pairs + _learns_start(scope))
    return open_ended_share(int(np.count_nonzero(evidence.tried)) + _learns_start(scope))


def _region(evidence: Evidence, pairs: Balls, start: Balls, scope: Scope) -> Region:
    pairs = replace(pairs, slack=evidence.slack)
    return Region(evidence, pairs, start if _learns_start(scope) else None)

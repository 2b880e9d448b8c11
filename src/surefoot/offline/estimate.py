"""Held-out estimates of a policy's value and of its gain over practice. They prove nothing."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from surefoot.confidence.choices import Choices
from surefoot.confidence.scope import Range, negated
from surefoot.offline.assessment import assess
from surefoot.offline.guarantees import Guarantee
from surefoot.offline.practice import logged_returns
from surefoot.offline.results import Estimate
from surefoot.offline.sample import Part, Sample


@dataclass(frozen=True)
class _Figure:
    value: float
    error: float
    downside: float = 0.0
    upside: float = 0.0

    def __sub__(self, other: "_Figure") -> "_Figure":
        # Both come from the same rows and tend to err together, so this overstates the error.
        return _Figure(
            self.value - other.value,
            float(np.hypot(self.error, other.error)),
            self.downside + other.upside,
            self.upside + other.downside,
        )

    def interval(self, confidence: float, limits: Range) -> tuple[float, Range]:
        margin = NormalDist().inv_cdf((1 + confidence) / 2) * self.error
        ends = self.value, self.value - margin - self.downside, self.value + margin + self.upside
        value, low, high = np.clip(ends, *limits).tolist()
        return value, (low, high)


def held_out_estimate(sample: Sample, guarantee: Guarantee, proved: Range) -> Estimate | None:
    """The policy's value on data that did not choose it, kept within what is `proved`.

    A policy that was chosen on the whole log has no such data. Its method is then rerun on each
    part and valued on the other.
    """
    problem, scope = sample.problem, sample.problem.scope
    if sample.split is None or not sample.training.size or not sample.held_out.size:
        return None
    if guarantee.held_out_policy is not None:
        method = "the policy, valued on the part of the log that did not choose it"
        folds = [(guarantee.held_out_policy, sample.held_out)]
    else:
        method = "the same method, rerun on one part of the log and valued on the other"
        parts = [(sample.training, sample.held_out), (sample.held_out, sample.training)]
        # Where the logger adapted, the later part is not independent of the earlier one.
        parts = parts[: 1 if sample.split.keeps_order else 2]
        folds = [(guarantee.learner(seen.evidence, scope), unseen) for seen, unseen in parts]
    figures = [_figure(part, policy) for policy, part in folds]
    # The folds share their luck, so their errors are averaged, not pooled.
    figure = _Figure(*np.mean([list(vars(each).values()) for each in figures], axis=0).tolist())
    value, interval = figure.interval(problem.confidence, proved)
    value, interval = (-value, negated(interval)) if problem.data.minimise else (value, interval)
    if problem.episodes is None:
        return Estimate(value, *interval, None, None, None, None, method)
    practice, (least, most) = _practice(sample.whole.practice), scope.value_range()
    limits = proved[0] - most, proved[1] - least
    _, gains = (figure - practice).interval(problem.confidence, limits)
    gain = problem.sign * value - practice.value
    gains = min(gains[0], gain), max(gains[1], gain)
    return Estimate(value, *interval, gain, *gains, problem.sign * practice.value, method)


def _figure(part: Part, policy: Choices) -> _Figure:
    found = assess(part.evidence, part.chain, part.sample.problem.scope, policy)
    return _Figure(found.value, found.error, found.downside, found.upside)


def _practice(part: Part) -> _Figure:
    """Practice in the fitted model, like the policy; or its observed mean, if that is better."""
    chain, scope = part.chain, part.sample.problem.scope
    found = assess(chain, chain, scope, Choices.deterministic(np.arange(chain.layout.n_states)))
    figure = _Figure(found.value, found.error, found.downside, found.upside)
    returns = logged_returns(part)
    if returns is None or not returns.are_complete or len(returns.low) < 2:
        return figure
    observed = (returns.low + returns.high) / 2
    error = observed.std(ddof=1) / np.sqrt(len(observed))
    return _Figure(float(observed.mean()), error) if observed.mean() > figure.value else figure

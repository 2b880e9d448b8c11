"""What `learn` and `evaluate` both say of a policy on an experiment, beside its bounds."""

from collections.abc import Iterator

import numpy as np

from surefoot.model.estimate import Estimate
from surefoot.model.notes import Note, number
from surefoot.offline.rowwise.estimates import Followed, interval, mean_and_error
from surefoot.offline.rowwise.experiment import Experiment

_METHOD = "doubly robust weighting, on the part of the log that chose nothing"
_NOTABLE = 0.01
_MOST_LEFT_OUT = 0.1


def estimate(
    experiment: Experiment, policy: Followed, baseline: Followed | None, confidence: float
) -> Estimate:
    """The policy's value and gain, with intervals that allow for clusters."""
    scope, cluster = experiment.scope, experiment.held_out.rows.log.cluster
    least, most = scope.value_range()
    value, low, high = np.clip(interval(policy.scores, cluster, confidence), least, most).tolist()
    if policy.is_thin:
        low, high = least, most
    low, high = scope.range_in_user_units((low, high))
    if baseline is None:
        return Estimate(scope.in_user_units(value), low, high, None, None, None, None, _METHOD)
    gain, gain_low, gain_high = interval(policy.scores - baseline.scores, cluster, confidence)
    if policy.is_thin or baseline.is_thin:
        gain_low, gain_high = least - most, most - least
    return Estimate(
        value=scope.in_user_units(value),
        low=low,
        high=high,
        gain=gain,
        gain_low=gain_low,
        gain_high=gain_high,
        practice=scope.in_user_units(float(baseline.scores.mean())),
        method=_METHOD,
    )


def doubts_of_clusters(experiment: Experiment) -> Iterator[Note]:
    """The doubt, if the bounds leave out much of the log because its clusters are large."""
    cluster = experiment.held_out.rows.log.cluster
    if cluster is None:
        return
    share = np.mean(np.bincount(cluster)[cluster] > experiment.largest_cluster)
    if share > _MOST_LEFT_OUT:
        yield Note(
            f"{share:.0%} of the held-out episodes are in clusters of more than "
            f"{experiment.largest_cluster:,}, of which the bounds say nothing. Study such large "
            "clusters apart, or divide them if their parts are independent.",
            "check",
            "clusters",
        )


def doubts(experiment: Experiment, followed: Followed, name: str) -> Iterator[Note]:
    """The doubt, if the weights of the policy called `name` fall clearly short of 1."""
    cluster = experiment.held_out.rows.log.cluster
    if not followed.is_thin and followed.lacks_mass(cluster):
        mean = mean_and_error(followed.weights, cluster)[0]
        yield Note(
            f"The weights of {name} average {number(mean, 2)}, not 1. Either it takes actions "
            "that could not have been drawn, or the propensities are too large.",
            "check",
            "weights",
        )


def notes(experiment: Experiment, followed: Followed) -> Iterator[Note]:
    """Why the bounds on this policy are wide."""
    if followed.is_thin:
        text = (
            f"The log follows the policy in the equal of only {followed.effective_episodes:.0f} "
            "episodes."
        )
        if not experiment.is_one_step:
            text += (
                " That number falls exponentially with the decisions that a policy changes "
                "(Xiao et al. 2021). Change fewer with as_usual=True, or shorten the horizon."
            )
        yield Note(text, "width", "thin data")
    if followed.cut_weight > _NOTABLE:
        yield Note(
            f"{followed.cut_weight:.0%} of the policy's future lies after a cut, and counts at its "
            "worst. Log longer episodes, or use a horizon that they reach.",
            "width",
            "cuts",
        )
    if followed.uncovered > 0:
        yield Note(
            f"The policy has no rule for some row of {followed.uncovered:.2%} of the episodes. "
            "The bounds hold whatever is done there.",
            topic="uncovered states",
        )

"""Saying why a bound is wide, and what would narrow it."""

from collections.abc import Iterator

import numpy as np

from surefoot.confidence.choices import Choices
from surefoot.confidence.scope import Range
from surefoot.model.arrays import Floats
from surefoot.model.counts import Counts
from surefoot.model.criteria import Average, Total
from surefoot.model.errors import listing
from surefoot.model.labels import MISSING, quoted
from surefoot.model.log import Log
from surefoot.model.notes import Note, counted, number
from surefoot.offline.assessment import Assessment
from surefoot.offline.guarantees import is_trivial
from surefoot.offline.problem import Problem
from surefoot.offline.sample import Sample

_WIDE = 0.1
"""A bound is wide if it is this share of the range of values away from the fitted value."""
_FEW_EPISODES = 200
_EXAMPLES = 3


def width_notes(sample: Sample, fitted: Assessment, proved: Range) -> Iterator[Note]:
    """Causes of a wide guarantee, for the policy that `fitted` describes."""
    problem, scope = sample.problem, sample.problem.scope
    if not is_trivial(proved[0], scope) and not _is_wide(problem, fitted.value - proved[0]):
        return
    strength = "says nothing" if is_trivial(proved[0], scope) else "is weak"
    if isinstance(scope.criterion, Average) and scope.can_end:
        yield Note(
            f"The guarantee {strength}, because these episodes end, and an ended episode earns "
            "nothing in the long run. Use the total or a discount.",
            "width",
            "endings",
        )
        return
    yield Note(f"The guarantee {strength}: {_thin_pairs(sample, fitted)}.", "width", "thin data")
    if not scope.states_complete:
        yield Note(
            "Any step might lead to a state that the log never reached, and the guarantee counts "
            f"that state at its worst, {number(problem.sign * scope.value_range()[0])}. It helps "
            "to declare every state, a range of returns or, best of all, known dynamics.",
            "width",
            "unseen states",
        )
    log = problem.episodes
    learns_start = scope.start is None and not isinstance(scope.criterion, Average)
    if learns_start and log is not None and log.n_episodes < _FEW_EPISODES:
        yield Note(
            f"Only {counted(log.n_episodes, 'episode')} show where episodes start. "
            "Declare the start if you know it.",
            "width",
            "start",
        )


def optimism_notes(sample: Sample, fitted: Assessment, proved: Range) -> Iterator[Note]:
    """Causes of a wide bound on the best possible policy."""
    problem, layout = sample.problem, sample.problem.layout
    says_nothing = is_trivial(-proved[1], problem.scope.mirrored())
    if not says_nothing and not _is_wide(problem, proved[1] - fitted.value):
        return
    untried = np.flatnonzero(sample.whole.evidence.tried == 0)
    if len(untried):
        presence = layout.sum_by_state(fitted.visits)[layout.pair_state[untried]]
        examples = untried[np.argsort(-presence, kind="stable")[:_EXAMPLES]]
        yield Note(
            f"The best possible is loose: {len(untried):,} of {layout.n_pairs:,} state-action "
            f"pairs were never tried, such as {'; '.join(map(layout.describe, examples))}. Each "
            "counts at its best. Try them, or rule out those that are not allowed.",
            "width",
            "untried actions",
        )
    else:
        loops = (
            " A policy that puts off the end for ever gets endless chances of an outcome that "
            "the log has not seen; a discount or a horizon rules that out."
        )
        yield Note(
            "The best possible is loose: some actions were tried too seldom to rule out a rare, "
            "very good outcome." + loops * isinstance(problem.scope.criterion, Total),
            "width",
            "thin actions",
        )


def coverage_notes(problem: Problem, policy: Choices, cause: str) -> Iterator[Note]:
    """The states in which the policy has no rule."""
    uncovered = np.flatnonzero((policy.pairs == MISSING).all(axis=2).any(axis=0))
    if len(uncovered):
        states = listing((quoted(problem.layout.states[state]) for state in uncovered), _EXAMPLES)
        yield Note(
            f"The policy has no rule for {counted(len(uncovered), 'state')} ({states}){cause}. "
            "The bounds hold whatever is done there.",
            topic="uncovered states",
        )


def reading_warnings(data: Log | Counts) -> list[Note]:
    """What the reader found suspect in the source."""
    return [line for line in data.reading if isinstance(line, Note) and line.kind == "check"]


def data_notes(sample: Sample) -> Iterator[Note]:
    """What these data cannot show, and what of them was set aside."""
    problem = sample.problem
    if forbidden := sample.whole.size - int(sample.whole.tried.sum()):
        yield Note(
            f"The log has {counted(forbidden, 'transition')} whose action is not allowed. "
            "They count towards logged practice only.",
            topic="forbidden actions",
        )
    if problem.episodes is None:
        kind = "Counts keep no episodes" if sample.split is None else "The draws form no episodes"
        yield Note(f"{kind}, so there is no logged practice to compare with.", topic="no practice")


def _is_wide(problem: Problem, gap: float) -> bool:
    return bool(gap > _WIDE * np.ptp(problem.scope.value_range()))


def _thin_pairs(sample: Sample, fitted: Assessment) -> str:
    layout, tried = sample.problem.layout, sample.whole.evidence.tried
    is_empty = layout.sum_by_state(tried) == 0
    if isinstance(sample.problem.scope.criterion, Average) and is_empty.any():
        states = listing((quoted(layout.states[s]) for s in np.flatnonzero(is_empty)), _EXAMPLES)
        return f"the log has no action in the states {states}, and any of them could be a trap"
    strain: Floats = fitted.visits / np.maximum(tried, 1)
    worst = [pair for pair in np.argsort(-strain, kind="stable")[:_EXAMPLES] if strain[pair] > 0]
    if not worst:
        return "the log has not tried the policy's actions where it starts"
    examples = "; ".join(f"{layout.describe(k)} ({counted(tried[k], 'time')})" for k in worst)
    horizon = fitted.visits.sum()
    adds_up = f", and their doubt adds up over about {horizon:,.0f} steps" * bool(horizon > 2)
    return f"the log has seen the policy's choices too seldom{adds_up}. Thinnest: {examples}"

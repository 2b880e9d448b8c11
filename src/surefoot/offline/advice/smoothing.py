"""A best guess at each pair's distribution of outcomes, for pairs with few data or none.

Raw frequencies flatter thin pairs: among thousands, some have never gone wrong, and a forecast
that scaled their counts up would certify a policy that does not exist.
"""

from dataclasses import replace

import numpy as np

from surefoot.confidence.evidence import Evidence
from surefoot.model.arrays import Floats, sum_into
from surefoot.model.outcomes import Outcomes

_STRENGTHS = 2.0 ** np.arange(-2, 11)
_LEAST_STRENGTH = 4
_MOST_BORROWED = 32
_REWARD_CELLS = 8


def smoothed(evidence: Evidence) -> tuple[Outcomes, Floats]:
    """Each pair's probabilities, and how often the log really had each of these outcomes.

    To its counts a pair adds imagined ones, from all its state's actions. A state with no data
    borrows from the log's commonest state.
    """
    layout, tried, seen = evidence.layout, evidence.tried, evidence.outcomes
    if evidence.pool is not None:
        return replace(
            seen, weight=seen.weight + (tried == 0)[seen.pair]
        ).frequencies(), seen.weight
    state = layout.pair_state[seen.pair]
    pools = Outcomes.collect(layout.n_states, state, seen.next_state, seen.reward, seen.weight)
    lender = np.where(pools.totals > 0, np.arange(layout.n_states), pools.totals.argmax())
    imagined = np.maximum(borrowing_strength(evidence), tried == 0)
    borrowers = np.flatnonzero(imagined)
    lent = _thinned(pools.frequencies()).select(lender[layout.pair_state[borrowers]])
    # Counts are whole and halved shares are less than 1, so one merge keeps the two apart.
    columns = borrowers[lent.pair], lent.next_state, lent.reward, lent.weight / 2
    merged = seen + Outcomes.collect(layout.n_pairs, *columns)
    halves, counts = np.modf(merged.weight)
    return replace(merged, weight=counts + 2 * halves * imagined[merged.pair]).frequencies(), counts


def borrowing_strength(evidence: Evidence) -> float:
    """How many imagined observations best predict each outcome from all the others.

    It is large where a state's actions behave alike. A small one is not worth the work, and is 0.
    """
    layout, rewards = evidence.layout, evidence.outcomes.reward
    seen = evidence.binned((rewards.min(), rewards.max()), _REWARD_CELLS).outcomes
    state, level = layout.pair_state[seen.pair], np.unique(seen.reward, return_inverse=True)[1]
    keys = (state.astype(np.int64) * (layout.n_states + 1) + seen.next_state) * _REWARD_CELLS
    kind = np.unique(keys + level, return_inverse=True)[1]
    others = sum_into(len(kind), kind, seen.weight)[kind] - 1
    share = others / np.maximum(layout.sum_by_state(seen.totals)[state] - 1, 1)
    # An outcome that its state had only once cannot be predicted at any strength.
    count, total, share = np.stack((seen.weight, seen.totals[seen.pair], share))[:, others > 0]
    scores = [count @ np.log((count - 1 + k * share) / (total - 1 + k)) for k in _STRENGTHS]
    best = float(_STRENGTHS[np.argmax(np.round(scores, 6))])
    return best if best >= _LEAST_STRENGTH else 0.0


def rounded(weights: Floats) -> Floats:
    """Whole numbers with the same running total, so that small weights are not all lost."""
    return np.diff(np.round(np.cumsum(weights)), prepend=0.0)


def _thinned(pools: Outcomes) -> Outcomes:
    """The distributions, with each long one replaced by an even sample of it."""
    is_long = (np.diff(pools.ptr) > _MOST_BORROWED)[pools.pair]
    sampled = rounded(pools.weight * _MOST_BORROWED) / _MOST_BORROWED
    weight = np.where(is_long, sampled, pools.weight)
    return Outcomes.collect(pools.n_pairs, pools.pair, pools.next_state, pools.reward, weight)

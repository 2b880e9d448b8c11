"""The model whose probabilities are the observed frequencies."""

import numpy as np

from surefoot.confidence.evidence import Evidence
from surefoot.confidence.scope import Scope
from surefoot.model.arrays import END, Floats
from surefoot.model.criteria import Total
from surefoot.model.mdp import MDP
from surefoot.model.outcomes import Outcomes


def fitted_model(evidence: Evidence, scope: Scope) -> MDP:
    """The empirical model, in which a pair that was never tried is as bad as the scope allows."""
    seen, layout = evidence.outcomes, evidence.layout
    untried = np.flatnonzero(evidence.tried == 0)
    least = scope.reward_range[0]
    if isinstance(scope.criterion, Total):
        successor, least = np.full(len(untried), END), scope.value_range()[0]
    else:
        successor = layout.pair_state[untried]
    outcomes = Outcomes.collect(
        layout.n_pairs,
        np.append(seen.pair, untried),
        np.append(seen.next_state, successor),
        np.append(seen.reward, np.full(len(untried), least)),
        np.append(seen.frequencies().weight, np.ones(len(untried))),
    )
    return MDP.from_outcomes(layout, outcomes, fitted_start(evidence, scope))


def fitted_start(evidence: Evidence, scope: Scope) -> Floats:
    """The known start, or the share of episodes that began in each state."""
    if scope.start is not None:
        return scope.start
    if evidence.starts is not None and evidence.starts.any():
        return evidence.starts / evidence.starts.sum()
    visits = evidence.layout.sum_by_state(evidence.tried)
    return visits / visits.sum() if visits.any() else np.full(len(visits), 1 / len(visits))

"""The Bellman bound, whose radius does not grow with the number of states."""

from surefoot.confidence.choices import Choices
from surefoot.confidence.evidence import Evidence
from surefoot.confidence.regions import bellman_region
from surefoot.confidence.robust import Bound, lower_bound, upper_bound
from surefoot.confidence.scope import Scope


def bellman_lower(evidence: Evidence, scope: Scope, delta: float, policy: Choices) -> Bound:
    """What `policy` earns at least, except with probability `delta`.

    The policy must have been chosen without this evidence.
    """
    return lower_bound(bellman_region(evidence, scope, delta, policy), scope, policy)


def bellman_upper(
    evidence: Evidence, scope: Scope, delta: float, policy: Choices | None = None
) -> Bound:
    """What any policy earns at most, or a `policy` chosen without this evidence.

    It fails with probability at most `delta`, however often it is recomputed as the counts grow.
    """
    return upper_bound(bellman_region(evidence, scope, delta, policy), scope, policy)

"""Tests of a log against the assumptions behind its certificate.

A log that meets the assumptions fails any of them with a chance of about `FALSE_ALARMS` at most.
Passing proves nothing: no log can show, for one, that its logger used no hidden information.
"""

from collections.abc import Iterable

from surefoot.model.criteria import Criterion
from surefoot.model.dynamics import Dynamics
from surefoot.model.log import Log
from surefoot.model.notes import Check, Note
from surefoot.offline.checks.check import FALSE_ALARMS, TITLES
from surefoot.offline.checks.dependence import Comparison
from surefoot.offline.checks.gaps import check_gaps
from surefoot.offline.checks.returns import check_returns

__all__ = ["FALSE_ALARMS", "TITLES", "all_checks", "failure_notes", "run_checks"]


def all_checks(log: Log, criterion: Criterion, dynamics: Dynamics | None = None) -> list[Check]:
    """Every check, whether it passed, failed or could not be made."""
    comparison = Comparison(log, dynamics)
    return [
        comparison.drift(),
        *([comparison.noise()] if comparison.pools_noise else []),
        comparison.memory(),
        check_gaps(log),
        check_returns(log, criterion),
    ]


def failure_notes(checks: Iterable[Check]) -> list[Note]:
    """A note for each of the checks that failed."""
    return [Note(each.detail, "check", each.topic) for each in checks if each.status == "failed"]


def run_checks(log: Log, criterion: Criterion, dynamics: Dynamics | None = None) -> list[Note]:
    """A note for each check that the log fails."""
    return failure_notes(all_checks(log, criterion, dynamics))

"""The outcome of one check."""

from dataclasses import dataclass
from typing import Literal

FALSE_ALARMS = 0.05
_STATISTICAL_CHECKS = 4

TITLES = {
    "drift": "Outcomes are stable over time",
    "noise": "The noise does not depend on the state or action",
    "memory": "The state holds all that matters of the past",
    "gaps": "No time steps are skipped",
    "returns": "The model reproduces what logged practice achieved",
}


@dataclass(frozen=True)
class Check:
    """What a check found. It is "skipped" where the log has too little to test."""

    topic: str
    status: Literal["passed", "failed", "skipped"]
    detail: str

    @property
    def title(self) -> str:
        """The assumption that was checked."""
        return TITLES.get(self.topic, self.topic.capitalize())


def is_significant(p_value: float) -> bool:
    """Whether a check's p-value fails it, with Bonferroni's correction over the checks."""
    return p_value < FALSE_ALARMS / _STATISTICAL_CHECKS


def p_text(p_value: float) -> str:
    """A p-value as it appears in a sentence."""
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"

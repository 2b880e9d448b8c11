"""What the checks share: their titles, and how small a p-value must be."""

FALSE_ALARMS = 0.05
_STATISTICAL_CHECKS = 4

TITLES = {
    "drift": "Are outcomes stable over time?",
    "noise": "Is the noise alike in all the states and actions that share it?",
    "memory": "Does the state hold all that matters of the past?",
    "gaps": "Is every time step there?",
    "returns": "Does the model reproduce what logged practice achieved?",
}


def is_significant(p_value: float) -> bool:
    """Whether a check's p-value fails it, with Bonferroni's correction over the checks."""
    return p_value < FALSE_ALARMS / _STATISTICAL_CHECKS


def p_text(p_value: float) -> str:
    """A p-value as it appears in a sentence."""
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"

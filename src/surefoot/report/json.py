"""Results as JSON, under the names of their attributes."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from surefoot.model.criteria import Average, Criterion, Discounted, FiniteHorizon, Total
from surefoot.model.notes import Note
from surefoot.model.policy import Policy
from surefoot.offline.results import Support

_CRITERIA = {Discounted: "discount", FiniteHorizon: "horizon", Average: "average", Total: "total"}
_PROPERTIES = ("headline", "regret", "improvement")


def to_json(result: Any) -> str:
    """Standard JSON. An infinity becomes "Infinity" or "-Infinity", and NaN becomes null."""
    return json.dumps(_plain(result), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if is_dataclass(value):
        return _plain(_opened(value))
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, Iterable) else str(value)


def _opened(value: Any) -> Any:
    if isinstance(value, Policy):
        return _policy_rows(value)
    if isinstance(value, Support):
        return _support_rows(value)
    members = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Criterion):
        return {"name": _CRITERIA[type(value)], **members}
    members |= {name: getattr(value, name) for name in _PROPERTIES if hasattr(value, name)}
    if "notes" in members:
        notes = [note for note in members["notes"] if isinstance(note, Note)]
        members["failed_checks"] = [note.topic for note in notes if note.kind == "check"]
    return members


def _policy_rows(policy: Policy) -> list[dict[str, Any]]:
    step, state, slot = np.nonzero(policy.weights > 0)
    columns = step, state, policy.choices[step, state, slot], policy.weights[step, state, slot]
    return [
        ({"step": step} if policy.steps > 1 else {})
        | {"state": policy.states[state], "action": policy.actions[action], "probability": weight}
        for step, state, action, weight in zip(*(part.tolist() for part in columns), strict=True)
    ]


def _support_rows(support: Support) -> list[dict[str, Any]]:
    """One row for each pair of which anything is known."""
    layout = support.layout
    return [
        {
            "state": layout.states[layout.pair_state[pair]],
            "action": layout.actions[layout.pair_action[pair]],
            "tried": int(support.tried[pair]),
            "q_value": support.q_values[pair],
            "visits": support.visits[pair],
        }
        for pair in np.flatnonzero((support.tried > 0) | np.isfinite(support.q_values))
    ]

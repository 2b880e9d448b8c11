"""Writing UMB, the unified Markov binary format (github.com/pmc-tools/umb), version 1."""

import io
import json
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.io.models.explicit import Explicit
from surefoot.io.models.packed import write_archive
from surefoot.model.arrays import Ints, pointers

_DOUBLE = {"type": "double", "size": 64}


def write(model: Explicit, path: Path) -> None:
    """Save a model that has one structure of rewards on its choices, as a compressed tar."""
    ((reward_name, rewards),) = model.rewards.items()
    labels = dict(model.labels)
    initial = labels.pop("init")
    names = [name.encode() for name in model.action_names]
    index = json.dumps(_index(model, reward_name, list(labels)), default=str)
    members = {
        "index.json": (np.frombuffer(index.encode(), np.uint8), "u1"),
        "state-to-choices.bin": (model.state_ptr, "<u8"),
        "state-is-initial.bin": (_bits(initial, model.n_states), "u1"),
        "choice-to-branches.bin": (model.choice_ptr, "<u8"),
        "branch-to-target.bin": (model.target, "<u8"),
        "branch-to-probability.bin": (model.probability, "<f8"),
        "actions/choices/values.bin": (model.action, "<u4"),
        "actions/choices/string-mapping.bin": (pointers(list(map(len, names))), "<u8"),
        "actions/choices/strings.bin": (np.frombuffer(b"".join(names), np.uint8), "u1"),
        f"annotations/rewards/{reward_name}/choices/values.bin": (rewards["choices"], "<f8"),
    }
    for at, (label, states) in enumerate(labels.items()):
        path_inside = f"annotations/aps/{_key(label, at)}/states/values.bin"
        members[path_inside] = _bits(states, model.n_states), "u1"
    files = ((name, io.BytesIO(np.asarray(*each).tobytes())) for name, each in members.items())
    write_archive(path, files, gzip_level=1)


def _key(label: str, at: int) -> str:
    """A label's name inside the archive, where not every character is allowed."""
    return label if re.fullmatch(r"[a-z0-9_]{1,60}", label) else f"label-{at}"


def _bits(states: Ints, n_states: int) -> Any:
    """A set of states, in whole 64-bit words."""
    is_member = np.zeros(-(-n_states // 64) * 64, dtype=bool)
    is_member[states] = True
    return np.packbits(is_member, bitorder="little")


def _index(model: Explicit, reward_name: str, labels: list[str]) -> dict[str, Any]:
    annotations = {
        "rewards": {reward_name: {"alias": reward_name, "applies-to": ["choices"], "type": _DOUBLE}}
    }
    if labels:
        flag = {"applies-to": ["states"], "type": {"type": "bool", "size": 1}}
        annotations["aps"] = {
            _key(label, at): {"alias": label, **flag} for at, label in enumerate(labels)
        }
    return {
        "format-version": 1,
        "format-revision": 0,
        "file-data": {
            "tool": "Surefoot",
            "tool-version": version("surefoot"),
            "parameters": {"surefoot": model.note},
        },
        "transition-system": {
            "time": "discrete",
            "#players": 1,
            "#states": model.n_states,
            "#initial-states": len(model.labels["init"]),
            "#choices": len(model.action),
            "#choice-actions": len(model.action_names),
            "#branches": len(model.target),
            "#branch-actions": 0,
            "#observations": 0,
            "branch-probability-type": _DOUBLE,
        },
        "annotations": annotations,
    }

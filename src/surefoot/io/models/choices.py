"""The names of a model checker's choices, and our labels of actions."""

import re

import numpy as np

from surefoot.model.arrays import Ints, owners
from surefoot.model.labels import Label, Labels, label_text

NO_NAME = "__NOLABEL__"
"""DRN's name for a choice that has none."""


def action_names(actions: Labels) -> list[str]:
    """A distinct word for each action, since a name in a DRN file ends at the first space."""
    names = [re.sub(r"[^\w.+-]+", "_", label_text(action)) for action in actions]
    if len(set(names) - {"", NO_NAME}) == len(names):
        return names
    return [f"{at}_{name}" for at, name in enumerate(names)]


def action_labels(state_ptr: Ints, action: Ints, names: list[str]) -> tuple[Labels, Ints]:
    """Labels that tell each state's choices apart, and each choice's position among them.

    A choice keeps its name. One that has none, or shares it within its state, is told by its place
    there, as in "#2" or "send#2". If no choice has a name, the labels are those places.
    """
    state = owners(state_ptr).astype(np.int64)
    place = np.arange(len(action)) - state_ptr[state]
    distinct, code = np.unique(np.array(names, dtype=object), return_inverse=True)
    action = code[action]
    _, group, sizes = np.unique(
        state * len(distinct) + action, return_inverse=True, return_counts=True
    )
    needs_place = (sizes[group] > 1) | (distinct == "")[action]
    width = int(place.max(initial=0)) + 2
    keys, position = np.unique(action * width + needs_place * (place + 1), return_inverse=True)
    texts = [
        distinct[name] + (f"#{at - 1}" if at else "")
        for name, at in zip(*np.divmod(keys, width), strict=True)
    ]
    if all(re.fullmatch(r"#\d+", text) for text in texts):
        return Labels(width - 1, "action"), place
    if all(re.fullmatch(r"0|[1-9][0-9]*", text) for text in texts):
        numbers: list[Label] = list(map(int, texts))
        labels = Labels(set(numbers), "action")
        return labels, np.array([labels.find(number) for number in numbers])[position]
    return Labels(texts, "action"), position

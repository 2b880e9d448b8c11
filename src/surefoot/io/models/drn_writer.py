"""Writing DRN, Storm's explicit text format."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from surefoot.io.models.explicit import Explicit
from surefoot.io.models.packed import write_archive
from surefoot.model.arrays import Floats

NOTE, LAST_LINE = "// surefoot ", "// end"
_BLOCK_STATES = 10_000


def write(model: Explicit, path: Path) -> None:
    """Save a model that has one structure of rewards on its choices."""
    with path.open("wb") as file:
        file.writelines(map(str.encode, _text(model)))


def write_packed(model: Explicit, path: Path, name: str) -> None:
    """Save the same as the file `name` in a compressed tar, the only packing that Storm reads."""
    # A tar gives a file's size before its contents.
    with TemporaryFile(dir=path.parent) as file:
        file.writelines(map(str.encode, _text(model)))
        write_archive(path, [(name, file)], gzip_level=6)


def _text(model: Explicit) -> Iterator[str]:
    ((name, rewards),) = model.rewards.items()
    labels: dict[int, str] = defaultdict(str)
    for label, states in model.labels.items():
        word = label if re.fullmatch(r"\w+", label) else f'"{label}"'
        for state in states.tolist():
            labels[state] += f" {word}"
    kind = "" if model.low is None else "@value_type: double-interval\n"
    yield (
        f"{NOTE}{json.dumps(model.note, default=str)}\n@type: MDP\n{kind}@parameters\n\n"
        f"@reward_models\n{name}\n@nr_states\n{model.n_states}\n"
        f"@nr_choices\n{len(model.action)}\n@model\n"
    )
    for first in range(0, model.n_states, _BLOCK_STATES):
        yield "".join(_block(model, rewards["choices"], labels, first))
    yield f"{LAST_LINE}\n"


def _block(model: Explicit, reward: Floats, labels: dict[int, str], first: int) -> Iterator[str]:
    state_ptr = model.state_ptr[first : first + _BLOCK_STATES + 1].tolist()
    choices = slice(state_ptr[0], state_ptr[-1])
    choice_ptr = model.choice_ptr[choices.start : choices.stop + 1]
    branches = slice(choice_ptr[0], choice_ptr[-1])
    chances = model.probability[branches].tolist()
    if model.low is not None:
        chances = list(map(list, zip(model.low[branches].tolist(), chances, strict=True)))
    listed = zip(model.target[branches].tolist(), chances, strict=True)
    lines = (f"\t\t{target} : {probability!r}\n" for target, probability in listed)
    parts = model.action[choices], reward[choices], np.diff(choice_ptr)
    rows = zip(*(part.tolist() for part in parts), strict=True)
    for state, n_choices in enumerate(np.diff(state_ptr).tolist(), first):
        yield f"state {state} [0]{labels.get(state, '')}\n"
        for action, payoff, n_branches in islice(rows, n_choices):
            yield f"\taction {model.action_names[action]} [{payoff!r}]\n"
            yield from islice(lines, n_branches)

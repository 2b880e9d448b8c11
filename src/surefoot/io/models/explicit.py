"""A model as Storm and PRISM see it, and its translation to and from ours.

They have no endings, labels only for sets of states, a set of initial states, any number of reward
structures, and no direction. What they lack travels in a note that they ignore.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from surefoot.io.models.choices import action_labels, action_names
from surefoot.io.models.header import Header
from surefoot.io.models.rows import as_rows, assemble, check_pointers, check_range, checked_layout
from surefoot.io.models.wanted import Wanted
from surefoot.model.arrays import END, Bools, Floats, Ints, entries, owners, pointers
from surefoot.model.errors import SurefootError, did_you_mean, listing
from surefoot.model.intervals import IntervalMDP, from_intervals
from surefoot.model.labels import Labels, Names, quoted
from surefoot.model.mdp import MDP
from surefoot.model.outcomes import Outcomes

ENDED = "ended"
"""The label of the absorbing state that stands for the end of an episode."""
UNNAMED = "default"
"""What Storm calls a reward structure that has no name."""


@dataclass(frozen=True)
class Explicit:
    """State s has the choices `state_ptr[s]:state_ptr[s + 1]`; a choice has branches likewise."""

    state_ptr: Ints
    choice_ptr: Ints
    target: Ints
    probability: Floats
    action: Ints
    """Each choice's position in `action_names`, where an empty name means none."""
    action_names: list[str]
    rewards: dict[str, dict[str, Floats]]
    """Each structure's rewards for any of "states", "choices" and "branches". They add up."""
    labels: dict[str, Ints]
    """The states that have each label. "init" marks the initial ones."""
    note: dict[str, Any] | None = None
    states: Labels | None = None
    names: Names = field(default_factory=Names)
    low: Floats | None = None
    """In a model of intervals, the least probabilities. `probability` then has the greatest."""

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.state_ptr) - 1


class _Branches(NamedTuple):
    """Each pair's branches and its reward. An ending leads to the state after the last."""

    ptr: Ints
    target: Ints
    probability: Floats
    reward: Floats
    low: Floats | None = None


def _known_branches(mdp: MDP) -> _Branches:
    if mdp.durations is not None:
        raise SurefootError(
            "A .drn or .umb file cannot hold durations. Save the model as .npz or as a table, "
            "or drop them with with_durations(None)."
        )
    matrix = mdp.transitions
    if mdp.ending.any():
        matrix = sparse.hstack((matrix, sparse.csr_array(mdp.ending[:, np.newaxis])), format="csr")
    return _Branches(matrix.indptr, matrix.indices, matrix.data, mdp.rewards)


def _interval_branches(model: IntervalMDP) -> _Branches:
    pair, reward = owners(model.ptr), model.reward[model.ptr[:-1]]
    if (model.reward != reward[pair]).any():
        raise SurefootError(
            "In a .drn file a reward cannot depend on the next state, and with intervals it has "
            "no mean. Save the model as .npz or as a table."
        )
    # Outcomes with one target merge, and their intervals add up.
    target = np.where(model.ends, model.n_states, model.next_state)
    keys, branch = np.unique(pair * np.int64(model.n_states + 1) + target, return_inverse=True)
    owner, target = np.divmod(keys, model.n_states + 1)
    low, high = (np.minimum(np.bincount(branch, each), 1.0) for each in (model.low, model.high))
    return _Branches(pointers(np.bincount(owner)), target, high, reward, low)


def to_explicit(mdp: MDP | IntervalMDP) -> Explicit:
    """The model with one more state, absorbing and worth nothing, if its episodes can end."""
    branches = _known_branches(mdp) if isinstance(mdp, MDP) else _interval_branches(mdp)
    ptr, target, probability, reward, low = branches
    state_ptr, action = mdp.layout.state_ptr, mdp.layout.pair_action
    reward = 0.0 - reward if mdp.minimise else reward
    labels: dict[str, Ints] = {name: np.flatnonzero(mask) for name, mask in mdp.labels.items()}
    labels["init"] = np.flatnonzero(mdp.start)
    if (target == mdp.n_states).any():
        if ENDED in labels:
            raise SurefootError(
                f'The label "{ENDED}" is needed for the end of an episode. '
                "Rename the model's own, or save it as .npz."
            )
        ptr, target = np.append(ptr, len(target) + 1), np.append(target, mdp.n_states)
        probability = np.append(probability, 1.0)
        low = None if low is None else np.append(low, 1.0)
        state_ptr = np.append(state_ptr, mdp.n_pairs + 1)
        action, reward = np.append(action, 0), np.append(reward, 0.0)
        labels[ENDED] = np.array([mdp.n_states])
    names = action_names(mdp.actions)
    note = Header.of(mdp).to_json() | {"action_names": names}
    start = mdp.start[labels["init"]]
    if (start != 1 / len(start)).any():
        note["start"] = start.tolist()
    rewards = {Names.default(mdp.minimise).reward: {"choices": reward}}
    if ENDED in mdp.labels:
        note["has_own_ended"] = True
    rows = ptr, target, probability
    return Explicit(state_ptr, *rows, action, names, rewards, labels, note, low=low)


def from_explicit(model: Explicit, wanted: Wanted) -> MDP | IntervalMDP:
    """The model, with the reward structure and the terminal states that the user chose."""
    n_choices = len(model.action)
    check_pointers(model.state_ptr, model.n_states, n_choices, "the index of states")
    check_pointers(model.choice_ptr, n_choices, len(model.target), "the index of choices")
    check_range(model.target, 0, model.n_states, "state")
    check_range(model.action, 0, len(model.action_names), "action")
    name, is_label = _payoff(model, wanted)
    minimise = bool(wanted.cost) if wanted.payoff else (name or "").lower() == "cost"
    header, action = _header(model, UNNAMED if name is None else name, minimise)
    outcomes = _outcomes(model, name, is_label, wanted.terminal, minimise)
    n_states = len(header.states)
    if n_states < model.n_states:
        outcomes.next_state[outcomes.next_state == n_states] = END
    state_ptr = model.state_ptr[: n_states + 1]
    order = np.lexsort((action[: state_ptr[-1]], owners(state_ptr)))
    parts = header, state_ptr, action[order], _in_order(outcomes, order)
    start = _start(model, n_states)
    built: MDP | IntervalMDP
    if model.low is None:
        built = assemble(*parts, start)
    else:
        layout, low = checked_layout(*parts), model.low[entries(outcomes.ptr, order)]
        built = from_intervals(layout, as_rows(parts[-1]), low, start, minimise, header.names)
    return replace(
        built,
        labels=_own_labels(model, n_states),
        unchosen_rewards=tuple(model.rewards) if name is None else None,
    )


def _own_labels(model: Explicit, n_states: int) -> dict[str, Bools]:
    """The file's labels, without the two that Surefoot itself adds when it saves a model."""
    added = [] if model.note is None else ["init"]
    if n_states < model.n_states:
        added.append(ENDED)
    return {name: _labelled(model, name)[:n_states] for name in model.labels if name not in added}


def _payoff(model: Explicit, wanted: Wanted) -> tuple[str | None, bool]:
    """The name that was chosen, or that of the only reward structure; and whether it is a label."""
    name, labels = wanted.payoff, [label for label in model.labels if label != "init"]
    if name is None:
        return next(iter(model.rewards)) if len(model.rewards) == 1 else None, False
    if name in model.rewards and name in model.labels:
        raise SurefootError(
            f'"{name}" is both a reward structure and a label. Write "structure:{name}" for those '
            f'rewards, or "label:{name}" for 1 in each state that has the label.'
        )
    if name in model.rewards or name in model.labels:
        return name, name in model.labels
    kind, _, bare = name.partition(":")
    if (kind == "structure" and bare in model.rewards) or (
        kind == "label" and bare in model.labels
    ):
        return bare, kind == "label"
    fault = f'there is no reward structure or label "{name}".'
    fault += did_you_mean(name, [*model.rewards, *labels])
    raise SurefootError(
        fault + _offer("reward structures", model.rewards) + _offer("labels", labels)
    )


def _offer(kind: str, names: Iterable[str]) -> str:
    shown = listing(map(quoted, names), most=12)
    return f" The {kind} are {shown}." if shown else ""


def _labelled(model: Explicit, label: str) -> Bools:
    if label not in model.labels:
        hint = did_you_mean(label, model.labels) or _offer("labels", model.labels)
        raise SurefootError(f'there is no label "{label}".{hint}')
    has_label = np.zeros(model.n_states, dtype=bool)
    has_label[model.labels[label]] = True
    return has_label


def _outcomes(
    model: Explicit, name: str | None, is_label: bool, terminal: str | None, minimise: bool
) -> Outcomes:
    """A terminal state earns nothing, as in Storm's R[F label], unless the label is the reward."""
    state, widths = owners(model.state_ptr), np.diff(model.choice_ptr)
    parts: dict[str, Floats] = {}
    if name is not None and is_label:
        parts = {"states": _labelled(model, name).astype(np.float64)}
    elif name is not None:
        parts = model.rewards[name]
    reward = np.array(parts.get("choices", np.zeros(len(state))), dtype=np.float64)
    if "states" in parts:
        reward += parts["states"][state]
    target = model.target.astype(np.int32)
    ends = _labelled(model, terminal)[state] if terminal else np.zeros(len(state), dtype=bool)
    if terminal:
        target[np.repeat(ends, widths)] = END
    if "branches" in parts:
        reward, ends = np.repeat(reward, widths), target == END
        reward += parts["branches"]
    if not is_label:
        reward[ends] = 0.0
    ptr = model.choice_ptr.astype(np.int64)
    return Outcomes(ptr, target, 0.0 - reward if minimise else reward, model.probability)


def _in_order(outcomes: Outcomes, order: Ints) -> Outcomes:
    """The given choices' outcomes, whose rewards may be per choice."""
    if np.array_equal(order, np.arange(outcomes.n_pairs)):
        return outcomes
    kept = entries(outcomes.ptr, order)
    reward = outcomes.reward[kept if len(outcomes.reward) == len(outcomes.weight) else order]
    ptr = pointers(np.diff(outcomes.ptr)[order])
    return Outcomes(ptr, outcomes.next_state[kept], reward, outcomes.weight[kept])


def _header(model: Explicit, name: str, minimise: bool) -> tuple[Header, Ints]:
    """The labels, and each choice's position among the actions."""
    if model.note is None:
        actions, action = action_labels(model.state_ptr, model.action, model.action_names)
        word = Names.default(minimise).reward if re.fullmatch(rf"{UNNAMED}\d*", name) else name
        states = model.states or Labels(model.n_states)
        return Header(states, actions, replace(model.names, reward=word), minimise), action
    header = Header.from_json(model.note)
    positions = {name: at for at, name in enumerate(model.note["action_names"])}
    n_states, ended = len(header.states), model.labels.get(ENDED, ())
    if model.note.get("has_own_ended"):
        ended = ()
    is_intact = list(ended) == list(range(n_states, model.n_states)) and n_states <= model.n_states
    if not is_intact or not positions.keys() >= set(model.action_names):
        raise SurefootError(
            "its states or actions were changed after Surefoot saved their labels. "
            'Remove the note "surefoot" from its header, to read it without them.'
        )
    action = np.array([positions[name] for name in model.action_names])[model.action]
    return replace(header, minimise=minimise), action


def _start(model: Explicit, n_states: int) -> Floats | None:
    initial = model.labels.get("init", ())
    if not len(initial):
        return None
    start = np.zeros(n_states)
    start[initial] = (model.note or {}).get("start", 1 / len(initial))
    return start

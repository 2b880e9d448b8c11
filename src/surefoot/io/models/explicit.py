"""A model as Storm and PRISM see it, and its translation to and from ours.

They have no endings, labels only for sets of states, a set of initial states, any number of reward
structures, and no direction. What they lack travels in a note that they ignore.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from surefoot.io.models.choices import action_labels, action_names
from surefoot.io.models.header import Header
from surefoot.io.models.rows import assemble, check_pointers, check_range
from surefoot.io.models.wanted import Wanted
from surefoot.model.arrays import END, Bools, Floats, Ints, entries, owners, pointers
from surefoot.model.errors import SurefootError, did_you_mean, listing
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

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.state_ptr) - 1


def to_explicit(mdp: MDP) -> Explicit:
    """The model with one more state, absorbing and worth nothing, if its episodes can end."""
    matrix, state_ptr, action = mdp.transitions, mdp.layout.state_ptr, mdp.layout.pair_action
    reward = 0.0 - mdp.rewards if mdp.minimise else mdp.rewards
    labels: dict[str, Ints] = {"init": np.flatnonzero(mdp.start)}
    if mdp.ending.any():
        ending = sparse.csr_array(mdp.ending[:, np.newaxis])
        matrix = sparse.block_array([[matrix, ending], [None, np.ones((1, 1))]], format="csr")
        state_ptr = np.append(state_ptr, mdp.n_pairs + 1)
        action, reward = np.append(action, 0), np.append(reward, 0.0)
        labels[ENDED] = np.array([mdp.n_states])
    names = action_names(mdp.actions)
    note = Header.of(mdp).to_json() | {"action_names": names}
    start = mdp.start[labels["init"]]
    if (start != 1 / len(start)).any():
        note["start"] = start.tolist()
    rewards = {Names.default(mdp.minimise).reward: {"choices": reward}}
    rows = matrix.indptr, matrix.indices, matrix.data
    return Explicit(state_ptr, *rows, action, names, rewards, labels, note)


def from_explicit(model: Explicit, wanted: Wanted) -> MDP:
    """The model, with the reward structure and the terminal states that the user chose."""
    n_choices = len(model.action)
    check_pointers(model.state_ptr, model.n_states, n_choices, "the index of states")
    check_pointers(model.choice_ptr, n_choices, len(model.target), "the index of choices")
    check_range(model.target, 0, model.n_states, "state")
    check_range(model.action, 0, len(model.action_names), "action")
    name = _payoff_name(model, wanted)
    minimise = bool(wanted.cost) if wanted.payoff else name.lower() == "cost"
    header, action = _header(model, name, minimise)
    outcomes = _outcomes(model, name, wanted.terminal, minimise)
    n_states = len(header.states)
    if n_states < model.n_states:
        outcomes.next_state[outcomes.next_state == n_states] = END
    state_ptr = model.state_ptr[: n_states + 1]
    order = np.lexsort((action[: state_ptr[-1]], owners(state_ptr)))
    outcomes = _in_order(outcomes, order)
    return assemble(header, state_ptr, action[order], outcomes, _start(model, n_states))


def _payoff_name(model: Explicit, wanted: Wanted) -> str:
    name, labels = wanted.payoff, [label for label in model.labels if label != "init"]
    if name is None and len(model.rewards) == 1:
        return next(iter(model.rewards))
    if name is not None and (name in model.rewards or name in model.labels):
        return name
    if name is not None:
        fault = f'there is no reward structure or label "{name}".'
        fault += did_you_mean(name, [*model.rewards, *labels])
    elif model.rewards:
        fault = "there are several reward structures. Choose one with --reward or --cost."
    else:
        fault = (
            "there are no rewards. For the chance of reaching the states with a label, "
            "give that label as both --reward and --terminal."
        )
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


def _outcomes(model: Explicit, name: str, terminal: str | None, minimise: bool) -> Outcomes:
    """A terminal state earns nothing, as in Storm's R[F label], unless the label is the reward."""
    state, widths = owners(model.state_ptr), np.diff(model.choice_ptr)
    parts = (
        model.rewards[name] if name in model.rewards else {"states": _labelled(model, name) * 1.0}
    )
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
    if name in model.rewards:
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

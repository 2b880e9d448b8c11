"""A finite Markov decision process, validated when it is built."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from surefoot.model import validation
from surefoot.model.arrays import END, Bools, Floats, as_floats, owners
from surefoot.model.distributions import start_distribution
from surefoot.model.labels import Label, Labels, Names
from surefoot.model.layout import Layout
from surefoot.model.outcomes import Outcomes


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """A model. Build one with `from_arrays`, `from_pairs` or `read_model`.

    Pair k earns `rewards[k]` on average, then moves to state s with probability
    `transitions[k, s]` or ends the episode with probability `ending[k]`. The matrix is canonical:
    int32 indices, sorted, distinct, no zeros. `rewards` is always to be maximised: a model of
    costs has `minimise` set and holds them negated, and results turn them back.
    """

    layout: Layout
    transitions: sparse.csr_array
    ending: Floats
    rewards: Floats
    start: Floats
    minimise: bool = False
    names: Names = field(default_factory=Names)
    detail: Outcomes | None = None

    @staticmethod
    def from_arrays(
        transitions: ArrayLike,
        rewards: ArrayLike,
        start: Any = None,
        allowed: ArrayLike | None = None,
        terminal: ArrayLike | None = None,
        *,
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        minimise: bool = False,
    ) -> MDP:
        """A model from `transitions[s, a, s']` and `rewards[s, a]` or `rewards[s, a, s']`.

        Rows of pairs that are not `allowed[s, a]` are ignored. Entering a `terminal[s]` state ends
        the episode, and its own rows are ignored too. With `minimise`, the rewards are costs.
        """
        table, payoffs = as_floats(transitions, "transitions"), as_floats(rewards, "rewards")
        n_states, n_actions = validation.dense_shape(table, payoffs)
        is_allowed = validation.mask(allowed, (n_states, n_actions), "allowed", default=True)
        is_terminal = validation.mask(terminal, (n_states,), "terminal", default=False)
        is_allowed[is_terminal & ~is_allowed.any(axis=1), 0] = True
        layout = Layout.from_mask(
            validation.labels(states, n_states, "state"),
            validation.labels(actions, n_actions, "action"),
            is_allowed,
        )
        is_live = is_allowed & ~is_terminal[:, np.newaxis]
        state, action, successor = np.nonzero((table != 0) & is_live[:, :, np.newaxis])
        reward = payoffs[state, action, successor] if payoffs.ndim == 3 else payoffs[state, action]
        finished = np.flatnonzero(is_terminal[layout.pair_state])
        outcomes = Outcomes.collect(
            layout.n_pairs,
            np.append(layout.find(state, action), finished),
            np.append(np.where(is_terminal[successor], END, successor), [END] * len(finished)),
            np.append(0.0 - reward if minimise else reward, np.zeros(len(finished))),
            np.append(table[state, action, successor], np.ones(len(finished))),
        )
        validation.check_probabilities(
            table[state, action, successor],
            lambda entry: layout.describe(int(layout.find(state[entry], action[entry]))),
        )
        return MDP.from_outcomes(layout, outcomes, start, minimise=minimise)

    @staticmethod
    def from_pairs(
        state_ptr: ArrayLike,
        matrix: Any,
        rewards: ArrayLike,
        start: Any = None,
        *,
        states: Iterable[Label] | None = None,
        minimise: bool = False,
    ) -> MDP:
        """A model from a sparse matrix whose rows `state_ptr[s]:state_ptr[s + 1]` belong to s.

        Each state's actions are numbered from 0. A canonical CSR matrix is shared, not copied, so
        leave it unchanged afterwards.
        """
        rows, payoffs = validation.sparse_rows(matrix), as_floats(rewards, "rewards")
        layout = validation.pair_layout(state_ptr, rows.shape, payoffs.shape, states)
        rows = validation.stochastic(rows, layout)
        validation.check_rewards(payoffs, layout.describe)
        return MDP(
            layout,
            rows,
            np.zeros(layout.n_pairs),
            0.0 - payoffs if minimise else payoffs.copy(),
            start_distribution(start, layout.states),
            minimise,
            Names.default(minimise),
        )

    @staticmethod
    def from_outcomes(
        layout: Layout,
        outcomes: Outcomes,
        start: Any = None,
        *,
        minimise: bool = False,
        names: Names | None = None,
    ) -> MDP:
        """A model from each pair's outcomes, whose weights are probabilities."""
        outcomes = replace(outcomes, weight=validation.outcome_probabilities(outcomes, layout))
        validation.check_rewards(outcomes.reward, lambda at: layout.describe(outcomes.pair[at]))
        goes_on = outcomes.next_state != END
        transitions = sparse.csr_array(
            (outcomes.weight[goes_on], (outcomes.pair[goes_on], outcomes.next_state[goes_on])),
            shape=(layout.n_pairs, layout.n_states),
        )
        return MDP(
            layout,
            validation.canonical(transitions),
            outcomes.sum_by_pair(outcomes.weight * ~goes_on),
            _mean_rewards(outcomes),
            start_distribution(start, layout.states),
            minimise,
            names or Names.default(minimise),
            outcomes,
        )

    @property
    def states(self) -> Labels:
        """The states' labels."""
        return self.layout.states

    @property
    def actions(self) -> Labels:
        """The labels of the actions of all states."""
        return self.layout.actions

    @property
    def n_states(self) -> int:
        """The number of states."""
        return self.layout.n_states

    @property
    def n_pairs(self) -> int:
        """The number of state-action pairs."""
        return self.layout.n_pairs

    @property
    def allowed(self) -> Bools:
        """Whether state s has action a, as `allowed[s, a]`."""
        mask = np.zeros((self.n_states, len(self.actions)), dtype=bool)
        mask[self.layout.pair_state, self.layout.pair_action] = True
        return mask

    @cached_property
    def outcomes(self) -> Outcomes:
        """Every transition with its own reward, ending and probability."""
        if self.detail is not None:
            return self.detail
        pair, ends = owners(self.transitions.indptr), np.flatnonzero(self.ending)
        if not len(ends):
            ptr = self.transitions.indptr.astype(np.int64)
            return Outcomes(
                ptr, self.transitions.indices, self.rewards[pair], self.transitions.data
            )
        return Outcomes.collect(
            self.n_pairs,
            np.append(pair, ends),
            np.append(self.transitions.indices, np.full(len(ends), END)),
            self.rewards[np.append(pair, ends)],
            np.append(self.transitions.data, self.ending[ends]),
        )

    def with_start(self, start: Any) -> MDP:
        """The same model from another start: a state, {state: probability}, or an array."""
        return replace(self, start=start_distribution(start, self.states))

    def __repr__(self) -> str:
        return (
            f"MDP({self.n_states:,} states, {self.n_pairs:,} state-action pairs, "
            f"{self.transitions.nnz:,} transitions, {'costs' if self.minimise else 'rewards'})"
        )


def _mean_rewards(outcomes: Outcomes) -> Floats:
    """Each pair's mean reward. Centring keeps a constant reward exact, and so keeps exact ties."""
    first = outcomes.reward[outcomes.ptr[:-1]]
    return first + outcomes.sum_by_pair(outcomes.weight * (outcomes.reward - first[outcomes.pair]))

"""A model as the solvers see it: plain arrays, with rewards to be maximised."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from surefoot.model.arrays import Bools, Floats, Ints, entries, owners, pointers
from surefoot.model.mdp import MDP

EPSILON = float(np.finfo(np.float64).eps)
Indices = NDArray[np.uint32]
"""Unsigned, so that kernels need not check for negative positions."""


def indices(positions: Ints) -> Indices:
    """Non-negative positions as `Indices`, without a copy if they have 32 bits already."""
    if positions.dtype == np.int32:
        return np.ascontiguousarray(positions).view(np.uint32)
    return np.ascontiguousarray(positions, dtype=np.uint32)


class Rows(NamedTuple):
    """Row k moves to `successor[i]` with `probability[i]`, for i in `ptr[k]:ptr[k + 1]`."""

    ptr: Indices
    successor: Indices
    probability: Floats

    @staticmethod
    def of(matrix: sparse.csr_array) -> Rows:
        """The matrix's own arrays."""
        return Rows(indices(matrix.indptr), indices(matrix.indices), matrix.data)

    @staticmethod
    def blank(n_rows: int, n_entries: int, dtype: DTypeLike = np.float64) -> Rows:
        """Room for a kernel to fill. NumPy asks for huge pages, which Numba would not."""
        entries = np.empty(n_entries, np.uint32), np.empty(n_entries, dtype)
        return Rows(np.zeros(n_rows + 1, np.uint32), *entries)

    def matrix(self, n_states: int) -> sparse.csr_array:
        """The same arrays as a matrix."""
        parts = self.probability, self.successor.view(np.int32), self.ptr.view(np.int32)
        return sparse.csr_array(parts, shape=(len(self.ptr) - 1, n_states))

    def select(self, rows: Ints) -> Rows:
        """A copy of the given rows, in that order."""
        ptr = self.ptr.view(np.int32)
        kept = entries(ptr, rows)
        lengths = ptr[rows + 1] - ptr[rows]
        return Rows(indices(pointers(lengths)), self.successor[kept], self.probability[kept])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Derived(MDP):
    """A model that was computed from another. `terms` and `reward_error` are as in `Problem`."""

    terms: int
    reward_error: float = 0.0
    mean_durations: Floats | None = None
    """If given, a step here is a tick of time, so a policy's weights are shares of time."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Pairs `state_ptr[s]:state_ptr[s + 1]` belong to state s; each has a row and may end.

    Bounds are proved for the exact problem that these numbers stand for, in which a row and its
    ending sum to 1. Each stored probability is within a relative `2 * terms * EPSILON` of its
    exact value, less what a sum of that many terms loses, and each reward within `reward_error`.
    """

    state_ptr: Indices
    rows: Rows
    ending: Floats
    rewards: Floats
    terms: int
    reward_error: float = 0.0

    @staticmethod
    def of(mdp: MDP) -> Problem:
        """The model's problem, sharing its arrays."""
        ptr = mdp.transitions.indptr if mdp.detail is None else mdp.detail.ptr
        terms = int((ptr[1:] - ptr[:-1]).max()) + 1
        rows = Rows.of(mdp.transitions)
        problem = Problem(indices(mdp.layout.state_ptr), rows, mdp.ending, mdp.rewards, terms)
        if isinstance(mdp, Derived):
            return replace(problem, terms=mdp.terms, reward_error=mdp.reward_error)
        return problem

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.state_ptr) - 1

    @property
    def n_pairs(self) -> int:
        """The number of state-action pairs."""
        return len(self.rewards)

    @property
    def n_entries(self) -> int:
        """The number of stored probabilities."""
        return len(self.rows.probability)

    @cached_property
    def pair_state(self) -> Indices:
        """The state of each pair."""
        return indices(owners(self.state_ptr))

    @cached_property
    def can_end(self) -> bool:
        """Whether any pair can end the episode."""
        return bool(self.ending.any())

    @property
    def has_short_rows(self) -> bool:
        """Whether a pair has at most two successors on average, as in models of protocols."""
        return self.n_entries <= 2 * self.n_pairs

    @property
    def precision(self) -> float:
        """Bounds the rounding of one Bellman backup, relative to the size of the values."""
        return EPSILON * (2 * self.terms + 8)

    def with_ending(self, low: float, high: float) -> tuple[float, float]:
        """A range of residuals or gains, widened to the 0 of an ending if there can be one."""
        return (min(low, 0.0), max(high, 0.0)) if self.can_end else (low, high)

    def room_for_a_policy(self, dtype: DTypeLike = np.float64) -> Rows:
        """Empty rows, one per state, that can hold the entries of any policy."""
        return Rows.blank(self.n_states, min(self.n_entries, self.n_states * self.terms), dtype)

    def paying(self, rewards: Floats) -> Problem:
        """The same moves with other rewards, taken as exact."""
        return replace(self, rewards=rewards, reward_error=0.0)

    def negated(self) -> Problem:
        """The same moves, with the opposite rewards."""
        return replace(self, rewards=0.0 - self.rewards)

    def following(self, pairs: Ints) -> Problem:
        """The chain in which state s has only the pair `pairs[s]`."""
        return self._keeping(pairs, np.arange(self.n_states + 1))

    def restricted(self, is_kept: Bools) -> Problem:
        """Only the given pairs and their states, in order. They must lead to no other state."""
        pairs = np.flatnonzero(is_kept)
        counts = np.bincount(self.pair_state[pairs], minlength=self.n_states)
        part = self._keeping(pairs, pointers(counts[counts > 0]))
        position = indices(np.cumsum(counts > 0) - 1)
        return replace(part, rows=part.rows._replace(successor=position[part.rows.successor]))

    def stopping_at(self, is_stop: Bools, prizes: Floats) -> Problem:
        """The same pairs, except that those of stopping states end with the state's prize."""
        ptr, successor, probability = self.rows
        stops, lengths = is_stop[self.pair_state], np.diff(ptr)
        is_kept = np.repeat(~stops, lengths)
        lengths[stops] = 0
        return replace(
            self,
            rows=Rows(indices(pointers(lengths)), successor[is_kept], probability[is_kept]),
            ending=np.where(stops, 1.0, self.ending),
            rewards=np.where(stops, prizes[self.pair_state], self.rewards),
        )

    def _keeping(self, pairs: Ints, state_ptr: Ints) -> Problem:
        return replace(
            self,
            state_ptr=indices(state_ptr),
            rows=self.rows.select(pairs),
            ending=self.ending[pairs],
            rewards=self.rewards[pairs],
        )

    def mixed(self, weights: Floats, is_free: Bools | None = None) -> Problem:
        """The chain that takes each pair with its weight. Free states keep their choice."""
        state = self.pair_state
        if is_free is None:
            is_free = np.zeros(self.n_states, dtype=bool)
        weights = np.where(is_free[state], 1.0, weights)
        pairs = np.flatnonzero(weights)
        is_first = np.diff(state[pairs], prepend=-1) != 0
        starts = np.flatnonzero(is_first | is_free[state[pairs]])
        state_ptr = np.append(np.flatnonzero(is_first[starts]), len(starts))
        if len(starts) == len(pairs):
            return self._keeping(pairs, state_ptr)
        parts = weights[pairs], pairs.astype(np.int32), np.append(starts, len(pairs))
        mixing = sparse.csr_array(parts, shape=(len(starts), self.n_pairs))
        rows, rewards = mixing @ self.rows.matrix(self.n_states), mixing @ self.rewards
        # A policy's probabilities sum to 1 only to within 1e-14, which is 45 roundings.
        width = int(np.diff(mixing.indptr).max()) + 45
        return Problem(
            indices(state_ptr),
            Rows.of(rows),
            mixing @ self.ending,
            rewards,
            max(self.terms, int(np.diff(rows.indptr).max()) + 1) + width,
            self.reward_error + 2 * width * EPSILON * float(np.abs(self.rewards[pairs]).max()),
        )


class Answer(NamedTuple):
    """Optimal values and a policy, as a pair per state. `error` bounds the errors of both."""

    values: Floats
    pairs: Ints
    error: float
    method: str
    errors: Floats | None = None
    """Where it is known, a tighter bound for each state."""

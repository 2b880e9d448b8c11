"""Questions about which moves are possible, whatever their probabilities."""

from functools import cached_property

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from surefoot.model.arrays import Bools, Ints
from surefoot.solvers.jit import kernel, signed
from surefoot.solvers.problem import Indices, Problem, Rows, indices

NONE = -1
_Search = tuple[Indices, NDArray[np.int64], Indices]


class Graph:
    """A problem's moves, forwards and backwards."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @cached_property
    def _arrivals(self) -> tuple[Indices, Indices]:
        problem = self.problem
        return _pairs_by_successor(
            problem.rows, problem.n_states, np.empty(problem.n_entries, dtype=np.uint32)
        )

    def end_components(self, is_usable: Bools) -> tuple[NDArray[np.intp], Bools]:
        """The maximal end components: sets of states among which usable pairs can stay for ever.

        Returns each state's component, numbered from 0 or else NONE, and the pairs that stay.
        """
        problem = self.problem
        stays = is_usable & (problem.ending == 0)
        component = np.full(problem.n_states, NONE)
        if not stays.any():
            return component, stays
        while True:
            label = strong_components(problem.state_ptr, problem.rows, stays)
            if not _drop_leaving(problem.rows, problem.pair_state, *self._arrivals, label, stays):
                break
        members = problem.pair_state[stays]
        is_component = np.zeros(problem.n_states, dtype=bool)
        is_component[label[members]] = True
        component[members] = (np.cumsum(is_component) - 1)[label[members]]
        return component, stays

    def routes(self, targets: Ints, is_usable: Bools) -> tuple[Indices, NDArray[np.int64]]:
        """The states that can reach a target, nearest first, and a pair that takes each closer."""
        return self._search(targets, is_usable)[:2]

    def layers(self, targets: Ints) -> tuple[Indices, Indices]:
        """The states that can reach a target, nearest first, and where each distance begins."""
        order, _, layer_ptr = self._search(targets, np.ones(self.problem.n_pairs, dtype=bool))
        return order, layer_ptr

    def _search(self, targets: Ints, is_usable: Bools) -> _Search:
        return _search_back(*self._arrivals, self.problem.pair_state, indices(targets), is_usable)

    def can_reach(self, is_target: Bools, is_usable: Bools | None = None) -> Bools:
        """Whether some path leads from each state to a target."""
        if is_usable is None:
            is_usable = np.ones(self.problem.n_pairs, dtype=bool)
        reached = np.zeros(self.problem.n_states, dtype=bool)
        reached[self.routes(np.flatnonzero(is_target), is_usable)[0]] = True
        return reached


@kernel
def _pairs_by_successor(rows: Rows, n_states: int, pairs: Indices) -> tuple[Indices, Indices]:
    ptr = np.zeros(n_states + 2, dtype=np.uint32)
    for successor in rows.successor:
        ptr[successor + uint64(2)] += 1
    for state in range(n_states):
        ptr[state + 2] += ptr[state + 1]
    for pair in range(len(rows.ptr) - 1):
        for entry in range(uint64(rows.ptr[pair]), uint64(rows.ptr[pair + 1])):
            slot = rows.successor[entry] + uint64(1)
            pairs[ptr[slot]] = pair
            ptr[slot] += 1
    return ptr, pairs


@kernel
def _search_back(
    ptr: Indices, arriving: Indices, pair_state: Indices, targets: Indices, is_usable: Bools
) -> _Search:
    size = len(ptr) - 2
    queue, route = np.empty(size, dtype=np.uint32), np.full(size, NONE)
    is_seen = np.zeros(size, dtype=np.bool_)
    head, tail = 0, len(targets)
    layer_ptr, depth = np.zeros(size + 1, dtype=np.uint32), 0
    for position, target in enumerate(targets):
        queue[position], is_seen[target] = target, True
    while head < tail:
        if head == layer_ptr[depth]:
            depth += 1
            layer_ptr[depth] = tail
        for entry in range(ptr[queue[head]], ptr[queue[head] + 1]):
            pair = arriving[entry]
            state = pair_state[pair]
            if not is_seen[state] and is_usable[pair]:
                is_seen[state], route[state], queue[tail] = True, pair, state
                tail += 1
        head += 1
    return queue[:tail], route, layer_ptr[: depth + 1]


@kernel
def strong_components(state_ptr: Indices, rows: Rows, is_usable: Bools) -> Indices:
    """Each state's strongly connected component; moves lead only to lower or equal numbers.

    This is Tarjan's algorithm, with its recursion kept in arrays.
    """
    size = len(state_ptr) - 1
    finished = size + 1
    rank, label = np.zeros(size, dtype=np.uint32), np.empty(size, dtype=np.uint32)
    waiting, path = np.empty(size, dtype=np.uint32), np.empty((size, 4), dtype=np.uint32)
    n_ranked = n_waiting = n_labels = depth = 0
    for root in range(size):
        state, pair, entry, low = root, signed(state_ptr[root]), signed(0), signed(0)
        while depth or rank[state] != finished:
            if not rank[state]:
                n_ranked += 1
                rank[state], waiting[n_waiting], low = n_ranked, state, n_ranked
                n_waiting += 1
                pair = signed(state_ptr[state])
                entry = signed(rows.ptr[pair])
            pair, entry, low = _scan(rows, is_usable, rank, pair, state_ptr[state + 1], entry, low)
            if pair < state_ptr[state + 1]:
                path[depth, 0], path[depth, 1] = state, pair
                path[depth, 2], path[depth, 3] = entry, low
                state, depth = signed(rows.successor[entry]), depth + 1
                continue
            if low == rank[state]:
                while rank[state] != finished:
                    n_waiting -= 1
                    rank[waiting[n_waiting]], label[waiting[n_waiting]] = finished, n_labels
                n_labels += 1
            if depth:
                depth -= 1
                state, pair = signed(path[depth, 0]), signed(path[depth, 1])
                entry, low = signed(path[depth, 2]), min(low, signed(path[depth, 3]))
    return label


@kernel
def _scan(
    rows: Rows, is_usable: Bools, rank: Indices, pair: int, last: int, entry: int, low: int
) -> tuple[int, int, int]:
    """Advance to the next move to an unranked state, keeping the lowest rank passed."""
    while pair < last:
        end = signed(rows.ptr[pair + 1])
        if is_usable[pair]:
            for at in range(np.uint64(entry), np.uint64(end)):
                seen = signed(rank[rows.successor[at]])
                if not seen:
                    return pair, signed(at), low
                low = min(low, seen)
        pair, entry = pair + 1, end
    return pair, entry, low


@kernel
def _drop_leaving(
    rows: Rows, pair_state: Indices, ptr: Indices, arriving: Indices, label: Indices, stays: Bools
) -> bool:
    """Drop the pairs that leave their strong component; say whether any did.

    A state that can no longer move shares a component with no other, so pairs into it go too.
    Following that up at once saves a round of strong components for each state of a long chain.
    """
    moves, has_dropped = np.zeros(len(label), dtype=np.int32), False
    for pair in range(len(stays)):
        if stays[pair]:
            state, does_move = pair_state[pair], False
            for entry in range(rows.ptr[pair], rows.ptr[pair + 1]):
                does_move |= rows.successor[entry] != state
                if label[rows.successor[entry]] != label[state]:
                    stays[pair], has_dropped = False, True
            moves[state] += does_move and stays[pair]
    stuck, n_stuck = np.empty(len(label), dtype=np.uint32), 0
    for state in range(len(label)):
        stuck[n_stuck] = state
        n_stuck += moves[state] == 0
    while n_stuck:
        n_stuck -= 1
        target = stuck[n_stuck]
        for entry in range(ptr[target], ptr[target + 1]):
            pair = arriving[entry]
            state = pair_state[pair]
            if stays[pair] and state != target:
                stays[pair], stuck[n_stuck] = False, state
                moves[state] -= 1
                n_stuck += moves[state] == 0
    return has_dropped

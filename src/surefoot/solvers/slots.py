"""Backups of a model with short rows, laid out so that no loop is too short to run fast.

Within a window, states are sorted by their number of pairs. Then come all first pairs, all second
pairs, and so on: the slots. A pair that moves for certain is one look-up, and the other moves and
the rewards are terms in one list.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import uint64

from surefoot.model.arrays import Floats
from surefoot.solvers.jit import kernel, lean_kernel, signed
from surefoot.solvers.problem import Indices, Problem, Rows
from surefoot.solvers.windows import WINDOW


class Slots(NamedTuple):
    """Positions n and n + 1 of the values, just past the states, hold 0 and 1."""

    state_ptr: Indices
    order: Indices
    counts: Indices
    """For each window and slot, the number of states that have such a pair."""
    certain: Indices
    terms: Rows
    """A row for each window."""
    term_pair: Indices
    extended: Floats

    @staticmethod
    def of(problem: Problem) -> Slots:
        """The problem in this layout."""
        n_windows = -(-problem.n_states // WINDOW)
        n_terms = problem.n_entries + problem.n_pairs
        slots = Slots(
            state_ptr=problem.state_ptr,
            order=np.empty(problem.n_states, np.uint32),
            counts=np.zeros((n_windows, int(np.diff(problem.state_ptr).max())), np.uint32),
            certain=np.empty(problem.n_pairs, np.uint32),
            terms=Rows.blank(n_windows, n_terms),
            term_pair=np.empty(n_terms, np.uint32),
            extended=np.zeros(problem.n_states + 2),
        )
        slots.extended[-1] = 1.0
        _sort(slots)
        _lay_out(problem.rows, problem.rewards, slots)
        return slots


@kernel
def _sort(slots: Slots) -> None:
    state_ptr, order = slots.state_ptr, slots.order
    for window, counts in enumerate(slots.counts):
        first, last = window * WINDOW, min((window + 1) * WINDOW, len(order))
        for state in range(first, last):
            counts[state_ptr[state + 1] - state_ptr[state] - 1] += 1
        free = np.full(len(counts), first)
        for slot in range(len(counts) - 2, -1, -1):
            free[slot] += counts[slot + 1]
            counts[slot] += counts[slot + 1]
        for state in range(first, last):
            slot = signed(state_ptr[state + 1] - state_ptr[state]) - 1
            order[free[slot]] = state
            free[slot] += 1


@kernel
def _lay_out(rows: Rows, rewards: Floats, slots: Slots) -> None:
    (ptr, column, weight), size, one = slots.terms, len(slots.order), uint64(1)
    laid = term = uint64(0)
    for window, counts in enumerate(slots.counts):
        start = laid
        for slot, count in enumerate(counts):
            for state in slots.order[window * WINDOW : window * WINDOW + count]:
                pair = uint64(slots.state_ptr[state] + slot)
                entry, end = uint64(rows.ptr[pair]), uint64(rows.ptr[pair + one])
                slots.certain[laid] = size
                if end == entry + one and rows.probability[entry] == 1:
                    slots.certain[laid], entry = rows.successor[entry], end
                while entry < end:
                    column[term], weight[term] = rows.successor[entry], rows.probability[entry]
                    slots.term_pair[term], term, entry = laid - start, term + one, entry + one
                if rewards[pair]:
                    column[term], weight[term] = size + 1, rewards[pair]
                    slots.term_pair[term], term = laid - start, term + one
                laid += one
        ptr[window + 1] = term


def backup(
    slots: Slots, best: Floats, pairs: Indices, windows: Indices, first: int, last: int
) -> None:
    """For `windows[first:last]`, the best r + P `extended` and the first pair that attains it."""
    worth, choice = np.empty(WINDOW * slots.counts.shape[1]), np.empty(WINDOW, np.uint32)
    _backup(slots, best, pairs, windows[first:last], worth, choice)


@lean_kernel
def _backup(
    slots: Slots, best: Floats, pairs: Indices, windows: Indices, worth: Floats, choice: Indices
) -> None:
    state_ptr, order, counts, certain, (ptr, column, weight), term_pair, values = slots
    for window in windows:
        start, stop = uint64(window * WINDOW), uint64(min((window + 1) * WINDOW, len(best)))
        base, offset = uint64(state_ptr[start]), stop - start
        for pair in range(uint64(state_ptr[stop]) - base):
            worth[pair] = values[certain[base + pair]]
        for term in range(uint64(ptr[window]), uint64(ptr[window + 1])):
            worth[term_pair[term]] += weight[term] * values[column[term]]
        choice[:] = 0
        for slot in range(1, counts.shape[1]):
            for at in range(uint64(counts[window, slot])):
                choice[at] = max(choice[at], slot * (worth[offset + at] > worth[at]))
                worth[at] = max(worth[at], worth[offset + at])
            offset += counts[window, slot]
        for at in range(stop - start):
            state = order[start + at]
            best[state], pairs[state] = worth[at], state_ptr[state] + choice[at]

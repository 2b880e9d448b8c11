"""Dividing a log into a part that chooses policies and a part that tests them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surefoot.confidence.replay import Stream
from surefoot.model.arrays import END, Bools, Ints, pointers
from surefoot.model.layout import Layout
from surefoot.model.log import Log
from surefoot.solvers.jit import kernel

_POWERS_OF_TWO = 32
_MOST_REPLAYED = 8_000_000


@dataclass(frozen=True, eq=False)
class Split:
    """The held-out part of a log: stretches `firsts[i]:lasts[i]`, in the order of replay."""

    log: Log
    firsts: Ints
    lasts: Ints
    share: float = 1.0
    """What the held-out bounds keep of their confidence, after paying for the choice of split."""
    keeps_order: bool = False

    @staticmethod
    def at_random(log: Log, order: Ints) -> Split:
        """Hold out the second half of independent episodes that are in a random `order`."""
        held_out = order[log.n_episodes // 2 :]
        return Split(log, log.episode_ptr[held_out], log.episode_ptr[held_out + 1])

    @staticmethod
    def in_order(log: Log, order: Ints | None = None) -> Split:
        """Hold out all that follows a power of two, between a third and two thirds of the way.

        The log's length may depend on its outcomes, as when a user collects until the verdict is
        good. So the middle is no place fixed in advance, and every power of two pays its share.
        """
        order = np.arange(log.n_episodes) if order is None else order
        cut = 1 << max((2 * len(log) // 3).bit_length() - 1, 0)
        lasts = log.episode_ptr[order + 1]
        lengths = lasts - log.episode_ptr[order]
        past_cut = np.minimum(np.cumsum(lengths) - cut, lengths)
        firsts, lasts = (lasts - past_cut)[past_cut > 0], lasts[past_cut > 0]
        return Split(log, firsts, lasts, 1 / _POWERS_OF_TWO, keeps_order=True)

    @staticmethod
    def whole(log: Log, order: Ints) -> Split:
        """Hold out everything, to test a policy that was chosen beforehand."""
        return Split(log, log.episode_ptr[order], log.episode_ptr[order + 1])

    def is_held_out(self) -> NDArray[np.int8]:
        """1 for each transition that is held out, else 0."""
        steps = np.zeros(len(self.log) + 1, dtype=np.int8)
        steps[self.firsts] = 1
        steps[self.lasts] -= 1
        return np.cumsum(steps[:-1], dtype=np.int8)

    def stream(self, layout: Layout) -> Stream:
        """The held-out transitions, or as many as replay can use in reasonable time."""
        log = self.log
        offsets = np.minimum(pointers(self.lasts - self.firsts), _MOST_REPLAYED)
        count = int(np.searchsorted(offsets, offsets[-1]))
        firsts = self.firsts[:count].astype(np.int64)
        state = layout.states.positions(log.states)
        pair_of = layout.find(state[:, np.newaxis], layout.actions.positions(log.actions))
        gathered = _gather(
            firsts,
            offsets[: count + 1],
            log.state,
            log.action,
            log.next_state,
            log.reward,
            pair_of.astype(np.int32),
            np.append(state, np.int32(END)),
        )
        begins = self._begins_episode(firsts)
        positions = offsets[:count][begins].astype(np.int32)
        return Stream(layout.n_pairs, *gathered, positions, state[log.state[firsts[begins]]])

    def _begins_episode(self, firsts: Ints) -> Bools:
        """Only the first stretch can begin in the middle of an episode."""
        begins = np.ones(len(firsts), dtype=bool)
        begins[:1] = (firsts[:1, np.newaxis] == self.log.episode_ptr).any(axis=1)
        return begins


@kernel
def _gather(
    firsts: NDArray[np.int64],
    offsets: NDArray[np.int64],
    state: NDArray[np.int32],
    action: NDArray[np.int32],
    next_state: NDArray[np.int32],
    reward: NDArray[np.float64],
    pair_of: NDArray[np.int32],
    successor_of: NDArray[np.int32],
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]:
    size = offsets[-1]
    pairs, successors, rewards = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size)
    for stretch, first in enumerate(firsts):
        for position in range(offsets[stretch], offsets[stretch + 1]):
            row = first + position - offsets[stretch]
            pairs[position] = pair_of[state[row], action[row]]
            successors[position], rewards[position] = successor_of[next_state[row]], reward[row]
    return pairs, successors, rewards

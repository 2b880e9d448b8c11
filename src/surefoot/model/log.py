"""A record of past decisions, as transitions grouped by episode."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.model.arrays import END, Bools, Floats, Ints, pointers
from surefoot.model.errors import SurefootError
from surefoot.model.labels import Labels, Names, quoted


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Transitions in order. Get one from `read_log` or `sample_log`; join batches with `+`.

    Transition i took `actions[action[i]]` in `states[state[i]]`, earned `reward[i]` and led to
    `next_state[i]`, which is END if the episode ended there. Episode j is transitions
    `episode_ptr[j]:episode_ptr[j + 1]`, and was cut unless its last one ends it. Episodes stand in
    the order of their collection. `reward` holds costs negated, with `minimise` set.
    """

    states: Labels
    actions: Labels
    state: NDArray[np.int32]
    action: NDArray[np.int32]
    reward: Floats
    next_state: NDArray[np.int32]
    episode_ptr: NDArray[np.int64]
    minimise: bool = False
    names: Names = field(default_factory=Names)
    independent: bool = False
    """Each transition is a separate draw of a pair, so the log shows neither starts nor returns."""
    batch_starts: tuple[int, ...] = (0,)
    """The first episode of each batch. The logger may have adapted between batches."""
    time: NDArray[Any] | None = None
    """Each transition's time as a number: the time column itself, or days for dates."""
    episode_ids: Sequence[Any] | NDArray[Any] | None = None
    noises: Labels | None = None
    noise: NDArray[np.int32] | None = None
    """The position in `noises` of the random input that each transition recorded."""
    reading: tuple[str, ...] = ()
    """Sentences on how the source was read."""
    edge_endings: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """Endings in the last period that the source covers, where it hides what else could follow."""

    def __post_init__(self) -> None:
        columns = (self.action, self.reward, self.next_state, self.time, self.noise)
        lengths = {len(column) for column in columns if column is not None}
        if lengths | {int(self.episode_ptr[-1])} != {len(self.state)}:
            raise SurefootError("A log's columns differ in length. Build it with read_log.")
        if (np.diff(self.episode_ptr) <= 0).any():
            raise SurefootError("A log's episodes each need a transition. Build it with read_log.")

    def __len__(self) -> int:
        return len(self.state)

    @property
    def n_episodes(self) -> int:
        """The number of episodes."""
        return len(self.episode_ptr) - 1

    @property
    def first_states(self) -> NDArray[np.int32]:
        """The state in which each episode began."""
        return self.state[self.episode_ptr[:-1]]

    @property
    def ended(self) -> Bools:
        """Whether each episode ended, rather than being cut."""
        return np.equal(self.next_state[self.episode_ptr[1:] - 1], END)

    def episode_name(self, episode: int | np.integer) -> str:
        """The episode as it appears in a message."""
        label = episode if self.episode_ids is None else self.episode_ids[int(episode)]
        return f"episode {quoted(label)}"

    def describe(self, transition: int | np.integer) -> str:
        """The place of a transition as it appears in a message."""
        episode = int(np.searchsorted(self.episode_ptr, transition, side="right")) - 1
        return (
            f"{self.episode_name(episode)}, step {transition - self.episode_ptr[episode]} "
            f"(state {quoted(self.states[self.state[transition]])}, "
            f"action {quoted(self.actions[self.action[transition]])})"
        )

    def without_edge_endings(self) -> Log:
        """The log cut one period sooner for all episodes alike, so that no outcome is favoured."""
        if not len(self.edge_endings):
            return self
        lengths = np.diff(self.episode_ptr)
        lengths[np.searchsorted(self.episode_ptr, self.edge_endings, side="right") - 1] -= 1
        kept, ids = np.flatnonzero(lengths), self.episode_ids
        names = "state", "action", "reward", "next_state", "time", "noise"
        columns = {name: getattr(self, name) for name in names}
        shortened: dict[str, Any] = {
            name: np.delete(column, self.edge_endings)
            for name, column in columns.items()
            if column is not None
        }
        return replace(
            self,
            **shortened,
            episode_ptr=pointers(lengths[kept]),
            batch_starts=tuple(np.unique(np.searchsorted(kept, self.batch_starts)).tolist()),
            episode_ids=None if ids is None else [ids[episode] for episode in kept.tolist()],
            edge_endings=self.edge_endings[:0],
        )

    def __add__(self, later: Log) -> Log:
        """This log followed by a batch collected afterwards, perhaps in the light of this one."""
        if not isinstance(later, Log):
            return NotImplemented
        if not len(self) or not len(later):
            return self if len(self) else later
        if (self.minimise, self.independent) != (later.minimise, later.independent):
            raise SurefootError(
                "These logs cannot be joined: both must hold rewards or both costs, "
                "and both episodes or both independent draws."
            )
        logs = self, later
        states, actions = self.states.union(later.states), self.actions.union(later.actions)
        noises = noise = None
        if self.noises and later.noises and self.noise is not None and later.noise is not None:
            noises = self.noises.union(later.noises)
            noise = _joined(noises, [(self.noises, self.noise), (later.noises, later.noise)])
        times = [log.time for log in logs if log.time is not None]
        return Log(
            states,
            actions,
            _joined(states, [(log.states, log.state) for log in logs]),
            _joined(actions, [(log.actions, log.action) for log in logs]),
            np.concatenate([log.reward for log in logs]),
            _joined(states, [(log.states, log.next_state) for log in logs]),
            pointers(np.concatenate([np.diff(log.episode_ptr) for log in logs])),
            self.minimise,
            self.names,
            self.independent,
            self.batch_starts + tuple(self.n_episodes + first for first in later.batch_starts),
            np.concatenate(times) if len(times) == len(logs) else None,
            _joined_ids(logs),
            noises,
            noise,
            self.reading + later.reading,
            np.append(self.edge_endings, len(self) + later.edge_endings),
        )

    @staticmethod
    def combine(batches: Sequence[Log]) -> Log:
        """The batches as one log, in the order in which they were collected."""
        if not batches:
            raise SurefootError("There are no logs to combine. Pass at least one.")
        return reduce(Log.__add__, batches)

    def __repr__(self) -> str:
        kind = "independent draws" if self.independent else f"{self.n_episodes:,} episodes"
        return (
            f"Log({len(self):,} transitions, {kind}, {len(self.states):,} states, "
            f"{len(self.actions):,} actions, {'costs' if self.minimise else 'rewards'})"
        )


def relabelled(codes: Ints, old: Labels, new: Labels) -> NDArray[np.int32]:
    """Positions in `old` as positions in `new`. END stays END."""
    return np.append(new.positions(old), np.int32(END))[codes]


def _joined(labels: Labels, parts: list[tuple[Labels, NDArray[np.int32]]]) -> NDArray[np.int32]:
    return np.concatenate([relabelled(codes, old, labels) for old, codes in parts])


def _joined_ids(logs: Sequence[Log]) -> list[Any] | None:
    ids = [log.episode_ids for log in logs if log.episode_ids is not None]
    return [label for batch in ids for label in batch] if len(ids) == len(logs) else None

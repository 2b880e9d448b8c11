"""Saving a log as a table that `read_log` reads back."""

import numpy as np

from surefoot.io.tables.writing import Column, state_parts, write_table
from surefoot.model.arrays import END, owners
from surefoot.model.errors import SurefootError
from surefoot.model.files import PathLike
from surefoot.model.labels import plain
from surefoot.model.log import Log


def write_log(log: Log, path: PathLike) -> None:
    """Save one row per transition as CSV, TSV, JSON Lines or Parquet, by the path's extension.

    The columns are episode, time, the state, the action, the reward or cost, the next state and
    terminal, and noise if the log has it. The state, action and reward keep the names in
    `log.names`, which `read_log` needs to be told unless they are the standard ones. Independent
    draws have no episode column. The boundaries between batches are not saved.
    """
    if not isinstance(log, Log):
        raise SurefootError(f"A {type(log).__name__} is not a log. Call write_log(log, path).")
    episode = owners(log.episode_ptr)
    columns = []
    if not log.independent:
        ids = None if log.episode_ids is None else list(map(plain, log.episode_ids))
        # A filter or a later batch can repeat an id, and the reader would join those episodes.
        are_distinct = ids is not None and len(set(ids)) == len(ids)
        columns.append(Column("episode", episode, ids if are_distinct else None))
    if log.time is not None:
        columns.append(Column("time", log.time))
    elif not log.independent:
        columns.append(Column("time", np.arange(len(log)) - log.episode_ptr[episode]))
    parts = state_parts(log.states, log.names.state)
    columns += [
        *(Column(name, log.state, labels) for name, labels in parts),
        Column(log.names.action, log.action, log.actions),
        Column(log.names.reward, 0.0 - log.reward if log.minimise else log.reward),
        *(Column(f"next_{name}", log.next_state, labels) for name, labels in parts),
        Column("terminal", log.next_state == END),
    ]
    if log.noise is not None:
        columns.append(Column("noise", log.noise, log.noises))
    write_table(path, columns)

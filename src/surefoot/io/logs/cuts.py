"""Cut episodes in a table whose last rows show their outcome only if it is an ending.

Keeping those endings while the other last rows are lost would select rows by their outcome.
"""

from collections.abc import Iterator

import numpy as np

from surefoot.io.logs.rows import Rows
from surefoot.io.tables.table import Table
from surefoot.model.arrays import Bools, Ints
from surefoot.model.notes import Note, counted

_UNEVEN = Note(
    "The last row of a cut episode has no next state and is left out, while a last row that ends "
    "its episode is kept. Endings therefore look likelier than they are, the more so the shorter "
    "the episodes. Add a next-state column, or close each cut episode with a row that gives only "
    "its final state.",
    "check",
    "cuts",
)


def edge_endings(table: Table, rows: Rows, is_last: Bools, is_kept: Bools, is_whole: bool) -> Ints:
    """The transitions to set aside so that the log's last period is lost for all episodes alike.

    Where no one period explains the cuts, or the rows are only a part of the log, it warns instead.
    """
    none, lasts = np.zeros(0, dtype=np.int64), np.flatnonzero(is_last)
    acts = rows.action[lasts] >= 0
    is_cut, is_ending = acts & ~is_kept[lasts], acts & rows.terminal[lasts]
    if not is_cut.any() or not is_ending.any():
        return none
    for is_edge in _edges(rows, lasts) if is_whole else ():
        if is_edge[is_cut].all():
            positions = (lasts - np.cumsum(~is_kept[lasts]))[is_edge & is_ending]
            if len(positions):
                table.remarks.append(
                    f"{counted(len(positions), 'ending')} in the log's last period will be set "
                    "aside, since the other rows of that period do not show what followed."
                )
            return positions
    table.remarks.append(_UNEVEN)
    return none


def _edges(rows: Rows, lasts: Ints) -> Iterator[Bools]:
    """The episodes that reach the greatest length, the latest time, or either."""
    lengths = np.diff(lasts, prepend=-1)
    yield (is_longest := lengths == lengths.max())
    if rows.time is not None:
        yield (is_latest := rows.time[lasts] == rows.time.max())
        yield is_longest | is_latest

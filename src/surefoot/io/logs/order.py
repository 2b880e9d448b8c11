"""Putting rows into episodes, in an order that depends on neither the file's nor the outcomes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.io.logs import filters
from surefoot.io.logs.request import Columns
from surefoot.io.logs.rows import Rows
from surefoot.io.logs.sorting import episode_order
from surefoot.io.tables.labels import gathered
from surefoot.io.tables.table import Table
from surefoot.model.arrays import Bools, Ints
from surefoot.model.errors import SurefootError
from surefoot.model.labels import MISSING
from surefoot.model.notes import Note, counted


@dataclass(frozen=True)
class Episodes:
    """Which of the ordered rows close an episode, and which do so only because of the filter."""

    is_last: Bools
    is_before_gap: Bools
    independent: bool = False


def arrange(table: Table, columns: Columns, rows: Rows, wanted: Bools) -> Episodes:
    """Keep the wanted rows, by episode and then by time."""
    left_out = _left_out(columns, rows, wanted)
    if not wanted.all():
        rows.take(np.arange(len(wanted), dtype=np.int32)[wanted])
    if (order := episode_order(rows.episode, rows.time)) is not None:
        rows.take(order)
    is_last = np.ones(len(rows.state), dtype=bool)
    is_last[:-1] = False if rows.episode is None else rows.episode[1:] != rows.episode[:-1]
    is_repeat = np.zeros(len(is_last) - 1, dtype=bool)
    if rows.time is not None:
        is_repeat = (rows.time[1:] == rows.time[:-1]) & ~is_last[:-1]
    if rows.episode is None and _are_separate_draws(table, rows, is_repeat):
        return _as_draws(rows)
    for at in np.flatnonzero(is_repeat)[:1]:
        raise _repeated_time(table, columns, *sorted(rows.source(np.array([at, at + 1]))))
    if len(table.parts) > 1:
        _check_files(table, rows, is_last)
    if rows.episode is None:
        is_last |= rows.terminal
        is_last[1:] |= rows.terminal[:-1] & (rows.action[1:] == MISSING)
        clock = "time" if columns.time else "the file"
        split = ", split at terminal flags" if columns.terminal else ""
        table.remarks.append(f"With no episode column, it is one run in order of {clock}{split}.")
    elif not columns.time:
        table.remarks.append("With no time column, each episode's rows keep the file's order.")
    is_before_gap = _before_gaps(table, rows, left_out)
    return Episodes(is_last | is_before_gap, is_before_gap)


def _are_separate_draws(table: Table, rows: Rows, is_repeat: Bools) -> bool:
    if rows.next_state is None:
        return False
    is_given = rows.next_state[:-1] != MISSING
    breaks = int((is_given & (rows.next_state[:-1] != rows.state[1:])).sum())
    if not breaks and not is_repeat.any():
        return False
    text = "With no episode column, and rows that form no run, each row is a separate draw."
    if not is_repeat.any() and 2 * breaks < is_given.sum():
        text += (
            f" Yet only {counted(breaks, 'next state')} of {is_given.sum():,} differ from the "
            "following row's state: if these rows are episodes, name their column with --episode."
        )
        text = Note(text, "check", "reading")
    table.remarks.append(text)
    return True


def _as_draws(rows: Rows) -> Episodes:
    keys = (rows.noise, rows.reward, rows.next_state, rows.terminal, rows.action, rows.state)
    # Sorting forgets the file's order. Shuffling then keeps outcomes from setting the new one.
    order = np.lexsort([key for key in keys if key is not None])
    np.random.default_rng(0).shuffle(order)
    rows.take(order if rows.time is None else order[np.argsort(rows.time[order], kind="stable")])
    is_last = np.ones(len(rows.state), dtype=bool)
    return Episodes(is_last, ~is_last, independent=True)


def _repeated_time(table: Table, columns: Columns, first: int, second: int) -> SurefootError:
    assert columns.time
    episode = ", ".join(table.text(second, name) for name in columns.episode)
    if not columns.episode:
        remedy = "If the file holds several episodes, name their column with --episode."
    elif table.part_of(first) != table.part_of(second):
        remedy = "If each file numbers its episodes afresh, give later files with --batch."
    else:
        remedy = "Remove the repeat, or list in --episode every column that tells episodes apart."
    return SurefootError(
        f'{table.place(second, columns.time)}: the time "{table.text(second, columns.time)}" is '
        f"repeated{f' in episode {episode}' if episode else ''}; "
        f"it is also in {table.place(first)}. {remedy}"
    )


def _check_files(table: Table, rows: Rows, is_last: Bools) -> None:
    """An episode may go on in another file only if times say how the pieces fit."""
    part = np.repeat(
        np.arange(len(table.parts), dtype=np.min_scalar_type(len(table.parts))), table.part_sizes
    )
    part = part if rows.origin is None else gathered(part, rows.origin)
    crossings = np.flatnonzero((part[1:] != part[:-1]) & ~is_last[:-1])
    if rows.episode is None:
        crossings = crossings[~rows.terminal[crossings]]
    if not len(crossings):
        return
    one, other = (table.place(rows.source(crossings[0] + step)) for step in (0, 1))
    if rows.time is None:
        raise SurefootError(
            f"One episode is spread over two files ({one} and {other}), and no time column gives "
            "their order. Name one with --time; or, if they are different episodes, give later "
            "files with --batch."
        )
    text = (
        f"Episodes go on from one file into another {counted(len(crossings), 'time')}, as from "
        f"{one} to {other}, and were joined in order of time. If the files are separate logs, "
        "give later ones with --batch."
    )
    table.remarks.append(Note(text, "check", "reading"))


def _left_out(columns: Columns, rows: Rows, wanted: Bools) -> tuple[Ints, NDArray[Any]] | None:
    """The episode and the time of each row that the filter takes out of a kept episode."""
    if not columns.where or (rows.episode is None and filters.picks_one_value(columns.where)):
        return None
    episode = np.zeros(len(wanted), dtype=np.int8) if rows.episode is None else rows.episode
    at = np.flatnonzero(~wanted & (episode != MISSING))
    time = at if rows.time is None else rows.time[at]
    return episode[at][np.isfinite(time)], time[np.isfinite(time)]


def _before_gaps(table: Table, rows: Rows, left_out: tuple[Ints, NDArray[Any]] | None) -> Bools:
    """The rows that a filtered row follows. Pairing across it would invent a transition."""
    size = len(rows.state)
    is_before = np.zeros(size, dtype=bool)
    if left_out is None or not len(left_out[0]):
        return is_before
    episode = np.append(np.zeros(size, int) if rows.episode is None else rows.episode, left_out[0])
    time = np.append(rows.source(np.arange(size)) if rows.time is None else rows.time, left_out[1])
    order = np.lexsort((time, episode))
    kept, dropped = order[:-1], order[1:]
    is_gap = (kept < size) & (dropped >= size) & (episode[kept] == episode[dropped])
    # Two rows at one time belong to different series that share an id, not to one episode.
    shared_ids = episode[kept[is_gap & (time[kept] == time[dropped])]]
    is_before[kept[is_gap & ~np.isin(episode[kept], shared_ids)]] = True
    is_before &= ~rows.terminal
    if is_before.any():
        table.remarks.append(
            f"The filter interrupts episodes in {counted(is_before.sum(), 'place')}. They are cut "
            "there, and any later rows count as a new episode."
        )
    return is_before

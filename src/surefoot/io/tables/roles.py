"""Tables whose header says what each column is for: policies, models and allowed actions."""

from collections.abc import Sequence

import numpy as np

from surefoot.io.tables.headers import split_role
from surefoot.io.tables.labels import combined, read_labels
from surefoot.io.tables.numbers import not_a_number, numbers
from surefoot.io.tables.table import Table
from surefoot.model.arrays import Bools, Floats, Ints
from surefoot.model.errors import SurefootError
from surefoot.model.labels import MISSING, Labels


def with_role(table: Table, role: str) -> list[str]:
    """The columns named "state" or "anything (state)", for the role "state"."""
    return [table.require(name) for name in table.header if split_role(name)[1] == role]


def user_name(column: str) -> str:
    """The column's name without its role."""
    return split_role(column)[0]


def load_filled(table: Table, columns: Sequence[str | None]) -> Bools:
    """Load those of the columns that exist, and return which rows are not blank."""
    present = [name for name in columns if name]
    table.load(present)
    is_blank = np.logical_and.reduce([table.is_empty(name) for name in present])
    if is_blank.all():
        raise SurefootError(f"{table.name} has only blank rows. Export it again with data.")
    return ~is_blank


def full_labels(
    table: Table, what: str, *sides: tuple[Sequence[str], Bools]
) -> tuple[Labels, list[Ints]]:
    """Labels shared by groups of columns, none of which may be empty in the rows given with it.

    Numbers are sorted. Other labels keep the order in which the table first gives them.
    """
    parts = []
    for names in zip(*(names for names, _ in sides), strict=True):
        columns = [(name, wanted) for name, (_, wanted) in zip(names, sides, strict=True)]
        parts.append(read_labels(table, columns))
        for (name, wanted), part in zip(columns, parts[-1], strict=True):
            table.refuse((part.codes == MISSING) & wanted, name, f"the {what} is missing")
    coded, wanted = combined(parts), sides[0][1]
    labels = coded[0].values
    order = np.arange(len(labels))
    if isinstance(labels[0], str | tuple):
        first = np.full(len(labels), len(wanted))
        np.minimum.at(first, coded[0].codes[wanted], np.flatnonzero(wanted))
        order = np.argsort(first, kind="stable")
    positions = np.append(np.argsort(order), MISSING).astype(np.int32)
    return Labels([labels[at] for at in order], what), [positions[each.codes] for each in coded]


def full_numbers(table: Table, column: str, wanted: Bools) -> Floats:
    """A column with a number in every wanted row."""
    values = numbers(table, column, wanted)
    if (is_empty := np.isnan(values) & wanted).any():
        raise not_a_number(table, int(is_empty.argmax()), column)
    return values


def check_probabilities(table: Table, column: str, values: Floats, wanted: Bools) -> None:
    """Refuse a probability outside 0 to 1, give or take rounding."""
    is_bad = ((values < 0) | (values > 1 + 1e-9)) & wanted
    table.refuse(is_bad, column, "{} is not a probability from 0 to 1")

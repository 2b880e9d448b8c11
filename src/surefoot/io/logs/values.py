"""A column whose kind nobody has declared, such as a filter's: what it holds."""

from typing import Literal

import numpy as np

from surefoot.io.tables.dates import ORDERS, given_format, in_order
from surefoot.io.tables.frames import frame_part
from surefoot.io.tables.numbers import with_decimal
from surefoot.io.tables.table import Table
from surefoot.model.arrays import Bools

Kind = Literal["number", "date", "label"]

NOT_A_DATE = '"{}" is not a date like the others (see --date-format)'


def kind_of(table: Table, column: str, wanted: Bools) -> Kind:
    """What at least half of the first distinct cells hold."""
    if table.is_temporal(column) or given_format(table, column, wanted):
        return "date"
    head = table.head(column, wanted)
    if column in table.integers or not head:
        return "number"
    sample = table_of(table, head)
    is_number = [np.isfinite(with_decimal(sample, "value", mark)) for mark in ".,"]
    if np.mean(is_number[0] | is_number[1]) >= 0.5:
        return "number"
    every = np.ones(len(head), dtype=bool)
    is_date = [np.isfinite(in_order(sample, "value", every, [each])[0]) for each in ORDERS]
    return "date" if np.any(is_date, axis=0).mean() >= 0.5 else "label"


def table_of(table: Table, texts: list[str]) -> Table:
    """A few texts as the column "value" of a table that is spelled like this one."""
    small = Table(table.database, [frame_part({"value": texts}, table.database)], table.spelling)
    small.load(["value"])
    return small

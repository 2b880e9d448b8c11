"""Columns of numbers and of flags. A cell is read strictly, or named in an error."""

import numpy as np

from surefoot.io.tables.database import literal
from surefoot.io.tables.table import Table
from surefoot.model.arrays import Bools, Floats
from surefoot.model.errors import SurefootError

NO_VALUE = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-")
"""How programs and people write a missing number, in lower case."""

_IS_MISSING = f"lower(coalesce(x, '')) IN ({', '.join(map(literal, NO_VALUE))})"
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
_GAPS = " '\u00a0\u202f\u2009\u2019"


def or_fault(expression: str) -> str:
    """The SQL number `expression`; NaN for a missing value, and infinity for a bad one."""
    fault = f"CASE WHEN {_IS_MISSING} THEN 'nan' ELSE 'inf' END"
    return f"coalesce(({expression})::DOUBLE, ({fault})::DOUBLE)"


def _with_decimal(mark: str) -> str:
    """SQL for a number with this decimal mark, whose thousands may be grouped."""
    groups = _GAPS + (".,".replace(mark, ""))
    whole = rf"([1-9]\d{{0,2}}([{groups}]\d{{3}})+|\d*)"
    pattern = literal(rf"[-+−]?{whole}([{mark}]\d*)?([eE][-+]?\d+)? ?%?")  # noqa: RUF001
    digits = f"translate(x, {literal('−' + mark + groups + '%')}, '-.')"  # noqa: RUF001
    return or_fault(
        f"CASE WHEN regexp_full_match(x, {pattern}) "
        f"THEN try_cast({digits} AS DOUBLE) / if(suffix(x, '%'), 100, 1) "
        "WHEN lower(x) = 'true' THEN 1 WHEN lower(x) = 'false' THEN 0 END"
    )


def numbers(table: Table, column: str, wanted: Bools) -> Floats:
    """Each row's number, or NaN for a missing one. Only the `wanted` rows must be readable."""
    kind = table.type_of(column)
    decimal = table.spelling.decimal if kind == "VARCHAR" else "."
    if kind != "VARCHAR" or table.has_decimal_points:
        # Through text, single precision gives the 0.7 that was meant and not 0.699999988.
        cell = "x" if kind == "FLOAT" else "cell"
        is_number = kind == "DOUBLE" or table.is_integer(column)
        plain = "coalesce(cell::DOUBLE, 'nan')"
        values = table.compute(
            column, plain if is_number else or_fault(f"try_cast({cell} AS DOUBLE)")
        )
        if not (np.isinf(values) & wanted).any():
            return values
    readings = {mark: table.compute(column, _with_decimal(mark)) for mark in decimal or ".,"}
    faults = {mark: np.isinf(values) & wanted for mark, values in readings.items()}
    mark = min(readings, key=lambda each: faults[each].sum())
    if faults[mark].any():
        raise not_a_number(table, int(faults[mark].argmax()), column)
    if len(readings) == 2 and not any(each.any() for each in faults.values()):
        mark = _settle(table, column, readings, wanted)
    if mark == ",":
        table.remarks.append(f'The column "{column}" has decimal commas.')
    return readings[mark]


def _settle(table: Table, column: str, readings: dict[str, Floats], wanted: Bools) -> str:
    """The decimal mark of a column that can be read with either."""
    differs = (np.abs(readings["."] - readings[","]) > 0) & wanted
    if not differs.any():
        return "."
    row = int(differs.argmax())
    if table.has_semicolons and "," in table.text(row, column):
        return ","
    raise SurefootError(
        f'{table.place(row, column)}: "{table.text(row, column)}" could be '
        f"{readings['.'][row]:.12g} or {readings[','][row]:.12g}. "
        'Give the decimal mark with --decimal "." or --decimal ",".'
    )


def not_a_number(table: Table, row: int, column: str) -> SurefootError:
    """The error for a cell that should hold a number."""
    text = table.text(row, column)[:60]
    fault = f'"{text}" is not a number' if text else "the cell is empty, but needs a number"
    return table.bad_cell(row, column, fault)


def flags(table: Table, column: str, wanted: Bools) -> Bools:
    """Each row's flag. An empty cell is false."""
    cells = table.cells(column)
    texts = [str(value).strip().lower().replace(",", ".") for value in cells.values] + [""]
    is_bad = np.array([text not in (*_TRUE, *_FALSE, *NO_VALUE) for text in texts])
    if is_bad.any():
        for row in np.flatnonzero(is_bad[cells.codes] & wanted)[:1]:
            fault = f'"{table.text(row, column)[:60]}" is not true or false, yes or no, 1 or 0'
            raise table.bad_cell(row, column, fault)
    return np.array([text in _TRUE for text in texts])[cells.codes]

"""Grouping a numeric column into bins, and refusing one that needs them."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np

from surefoot.io.tables.labels import Coded, compacted
from surefoot.io.tables.numbers import numbers
from surefoot.io.tables.table import Table
from surefoot.model.arrays import Bools, Floats
from surefoot.model.errors import SurefootError
from surefoot.model.labels import MISSING

_MOST_BINS = 2**52
_FEW_FRACTIONS, _MANY_FRACTIONS = 20, 10_000
_FEW_INTEGERS, _SPARSE = 200, 10
_GLANCE_ROWS = 100_000


def read_binned(table: Table, columns: Sequence[tuple[str, Bools]], rule: Any) -> list[Coded]:
    """Columns that share their bins. A bin holds its lower edge and not its upper one."""
    name = columns[0][0]
    edges = _checked(name, rule)
    values = [np.where(wanted, numbers(table, each, wanted), np.nan) for each, wanted in columns]
    if edges.ndim:
        names = _edge_labels(edges)
        distinct, codes = _coded([np.searchsorted(edges, each, "right") for each in values], values)
        labels: list[Any] = [names[at] for at in distinct]
        how = "split at " + ", ".join(map(_text, edges))
    else:
        # Rounding first puts 0.3 in the bin that starts at 0.3, though 0.3 / 0.1 < 3 in binary.
        indices = [np.floor(np.round(np.nan_to_num(each) / edges, 9)) for each in values]
        if max(np.abs(each).max() for each in indices) > _MOST_BINS:
            raise SurefootError(f'--bin: {rule} is too narrow for "{name}". Use wider bins.')
        distinct, codes = _coded([each.astype(np.int64) for each in indices], values)
        width = Decimal(_text(edges))
        labels = [(float if edges % 1 else int)(at * width) for at in distinct]
        how = f"in bins of width {_text(edges)}, each labelled by its lower edge"
    table.remarks.append(f'The column "{name}" is {how}.')
    return [Coded(each, labels) for each in codes]


def _checked(name: str, rule: Any) -> Floats:
    try:
        edges = np.asarray(rule, dtype=np.float64)
    except (TypeError, ValueError):
        edges = np.array(np.nan)
    if edges.ndim == 1:
        edges = edges[~np.isinf(edges)]
    is_width = edges.ndim == 0 and edges > 0
    are_edges = edges.ndim == 1 and edges.size and (np.diff(edges) > 0).all()
    if not (np.isfinite(edges).all() and (is_width or are_edges)):
        raise SurefootError(
            f'--bin: {rule!r} will not do for "{name}". '
            "Give a positive width, such as 5000, or rising edges, such as 8,16,24."
        )
    return edges


def _coded(indices: list[Any], values: list[Floats]) -> tuple[list[int], list[Any]]:
    low = min(int(each.min()) for each in indices)
    pairs = zip(indices, values, strict=True)
    distinct, codes = compacted([np.where(np.isnan(x), MISSING, at - low) for at, x in pairs])
    return (distinct + low).tolist(), codes


def _text(edge: Any) -> str:
    return repr(float(edge)).removesuffix(".0")


def _edge_labels(edges: Floats) -> list[str]:
    texts = [_text(edge) for edge in edges]
    inner = [f"{low} to <{high}" for low, high in pairwise(texts)]
    return [f"<{texts[0]}", *inner, f">={texts[-1]}"]


def refuse_fractions_early(table: Table, column: str) -> None:
    """Refuse measurements on the first rows, before millions of them are made into labels."""
    if table.n_rows > _GLANCE_ROWS and table.integer_range(column) is None:
        head = table.query(column, "try_cast(replace(x, ',', '.') AS DOUBLE) AS value")
        query = (
            f"SELECT count(DISTINCT value) FROM ({head} LIMIT {_GLANCE_ROWS}) WHERE value % 1 > 0"
        )
        ((count,),) = table.database.rows(query)
        if count > _MANY_FRACTIONS:
            raise _continuous(table, column, count, _GLANCE_ROWS, 1.0)


def refuse_continuous(table: Table, column: str, labels: Any, n_rows: int) -> None:
    """Refuse numbers that hardly repeat, unless they are whole and close enough to be ids."""
    values = np.asarray(labels[:1] if len(labels) and isinstance(labels[0], str) else labels)
    if values.dtype.kind not in "if" or len(values) < _FEW_FRACTIONS:
        return
    count, span = len(values), float(values[-1]) - float(values[0])
    if values.dtype.kind == "f":
        is_continuous = count > min(n_rows / 2, _MANY_FRACTIONS)
    else:
        is_continuous = count > max(n_rows / 2, _FEW_INTEGERS) and span > _SPARSE * count
    if is_continuous:
        raise _continuous(table, column, count, n_rows, 10 ** round(np.log10(span / 30)))


def _continuous(table: Table, column: str, count: int, n_rows: int, width: float) -> SurefootError:
    return SurefootError(
        f'{table.name}: the column "{column}" has {count:,} different numbers in {n_rows:,} rows, '
        "so it is a measurement, and few of its values would be seen twice. Group them, as in "
        f"--bin {column}={_text(width)}. (Bins of width 1 keep whole numbers as they are.)"
    )

"""Grouping a numeric column into bins, and refusing one that needs them."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np

from surefoot.io.tables.labels import Coded, blocks, compacted
from surefoot.io.tables.numbers import numbers
from surefoot.io.tables.table import Table
from surefoot.model.arrays import Bools, Floats, Ints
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
    indices = [_indices(numbers(table, each, wanted), wanted, edges) for each, wanted in columns]
    low = min(np.fmin.reduce(each, initial=0) for each in indices)
    high = max(np.fmax.reduce(each, initial=0) for each in indices)
    if high - low > _MOST_BINS:
        raise SurefootError(f'--bin: {rule} is too narrow for "{name}". Use wider bins.')
    keys = [_keys(indices.pop(0), low, high) for _ in columns]
    distinct, codes = compacted(keys)
    used = (distinct + int(low)).tolist()
    labels: list[Any]
    if edges.ndim:
        names = _edge_labels(edges)
        labels, how = [names[at] for at in used], "split at " + ", ".join(map(_text, edges))
    else:
        width = Decimal(_text(edges))
        labels = [(float if edges % 1 else int)(at * width) for at in used]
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


def _indices(values: Floats, wanted: Bools, edges: Floats) -> Floats:
    """Each value's bin, or NaN, in place of the value."""
    for block in blocks(len(values)):
        each = values[block]
        # Rounding first puts 0.3 in the bin that starts at 0.3, though 0.3 / 0.1 < 3 in binary.
        index = np.digitize(each, edges) if edges.ndim else np.floor(np.round(each / edges, 9))
        values[block] = np.where(wanted[block] & ~np.isnan(each), index, np.nan)
    return values


def _keys(indices: Floats, low: float, high: float) -> Ints:
    indices -= low
    indices[np.isnan(indices)] = MISSING
    return indices.astype(np.min_scalar_type(int(low - high) - 2))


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

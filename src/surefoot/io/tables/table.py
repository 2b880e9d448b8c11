"""Columns of one or more files, fetched as arrays one at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from surefoot.io.tables import headers
from surefoot.io.tables.database import Database, file_literal, literal
from surefoot.io.tables.options import Spelling
from surefoot.io.tables.parts import Part, damaged
from surefoot.model.arrays import Bools, Ints, pointers
from surefoot.model.errors import SurefootError, did_you_mean, listing
from surefoot.model.labels import quoted
from surefoot.model.notes import counted

_INTEGERS = {f"{u}{size}" for u in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER")}
_INTEGERS.add("BIGINT")
_SPACES = "' ' || chr(9) || chr(10) || chr(13) || chr(160) || chr(8203) || chr(12288)"


@dataclass(frozen=True)
class Cells:
    """Row i holds `values[codes[i]]`, or nothing if the code is -1. Values are ints or raw text."""

    codes: Ints
    values: NDArray[Any]


class Table:
    """Rows are indexed from 0 through all the parts. `load` the columns before fetching them."""

    def __init__(self, database: Database, parts: Sequence[Part], spelling: Spelling) -> None:
        self.database, self.parts, self.spelling = database, parts, spelling
        others = f" and {counted(len(parts) - 1, 'other file')}" if len(parts) > 1 else ""
        self.name = parts[0].name + others
        self.header = list(dict.fromkeys(name for part in parts for name in part.header if name))
        self.n_rows = 0
        self.remarks: list[str] = []
        self.remedy = "Fix the cell, or remove the row."
        self._relation = ""
        self._slots: dict[str, str] = {}
        self._types: dict[str, str] = {}
        self._part_ptr = pointers([0])
        self._origin: Ints | None = None

    def find(self, name: str) -> str | None:
        """The column's name as the file spells it, if there is such a column."""
        for part in self.parts:
            if (at := headers.position(part.header, name, part.name)) is not None:
                return part.header[at]
        return None

    def require(self, name: str, remedy: str = "") -> str:
        """The column's name as the file spells it."""
        found = self.find(name)
        if found is None:
            raise _no_column(self.name, name, self.header, remedy)
        return found

    def load(self, columns: Sequence[str]) -> None:
        """Make these columns ready. Text is staged, in memory or on disk; typed data stay put."""
        self._slots = {name: f"c{at}" for at, name in enumerate(dict.fromkeys(columns))}
        slots = ", ".join(self._slots.values())
        self._relation = "staged"
        if self._have_same_types():
            queries = [self._select(part) for part in self.parts]
            self._relation = f"({' UNION ALL '.join(queries)}) AS parts({slots})"
            sizes = [self.database.rows(f"SELECT count(*) FROM ({q})")[0][0] for q in queries]
        else:
            self.database.rows(f"CREATE TABLE staged ({slots.replace(',', ' TEXT,')} TEXT)")
            sizes = [self._stage(part) for part in self.parts]
        self._part_ptr, self.n_rows = pointers(sizes), sum(sizes)
        self._types = dict(zip(self._slots, self._types_of(f"FROM {self._relation}"), strict=True))
        if not self.n_rows:
            raise SurefootError(f"{self.name} has a header but no rows. Export it again with data.")

    def _types_of(self, query: str) -> tuple[str, ...]:
        return tuple(row[1] for row in self.database.rows(f"DESCRIBE {query}"))

    def _have_same_types(self) -> bool:
        is_typed = all(part.is_typed for part in self.parts)
        return is_typed and len({self._types_of(self._select(part)) for part in self.parts}) == 1

    def _select(self, part: Part) -> str:
        positions = []
        for name in self._slots:
            if (at := headers.position(part.header, name, part.name)) is None:
                raise _no_column(part.name, name, part.header, "Every file needs the same columns.")
            positions.append(at)
        return part.select(positions)

    def _stage(self, part: Part) -> int:
        while True:
            try:
                statement = f"INSERT INTO staged {self._select(part)}"
                return self.database.run(statement, f"Reading {part.name}")
            except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
                if not part.tidy():
                    raise damaged(part.name, error) from None

    @property
    def description(self) -> str:
        """A sentence on what was read."""
        kinds = " and ".join(dict.fromkeys(part.description for part in self.parts))
        return f"Read {counted(self.n_rows, 'row')} from {self.name}, as {kinds}."

    def type_of(self, column: str) -> str:
        """The column's SQL type; VARCHAR for text."""
        return self._types[column]

    def query(self, column: str, expression: str, rest: str = "") -> str:
        """A query over the rows, in which `cell` is the column and `x` its trimmed text."""
        slot = self._slots[column]
        cells = f"SELECT {slot} AS cell, trim({slot}::TEXT, {_SPACES}) AS x FROM {self._relation}"
        return f"SELECT {expression} FROM ({cells}) {rest}"

    def compute(self, column: str, expression: str) -> NDArray[Any]:
        """An expression, as in `query`, for every row."""
        return self.database.array(self.query(column, expression))

    def is_empty(self, column: str) -> Bools:
        """Which rows have nothing in the column."""
        return self.compute(column, "coalesce(x, '') = ''")

    def is_null(self, column: str) -> Bools:
        """Which rows of a typed column have no value. This is quicker than `is_empty`."""
        return self.compute(column, "cell IS NULL")

    def integer_range(self, column: str) -> tuple[int, int] | None:
        """The least and greatest value, if the column's type is an integer."""
        if self._types[column] not in _INTEGERS:
            return None
        low, high = self.database.rows(self.query(column, "min(cell), max(cell)"))[0]
        return None if low is None else (low, high)

    def cells(self, column: str) -> Cells:
        """The column as codes into its distinct values."""
        span = self.integer_range(column)
        if span and span[1] - span[0] <= self.n_rows:
            values = np.arange(span[1] - span[0] + 1) + span[0]
            code = f"cell::BIGINT - ({span[0]})"
        else:
            kind = f"t{self.database.scratch().name}"
            distinct = self.query(column, "DISTINCT cell::TEXT", "WHERE cell IS NOT NULL")
            self.database.rows(f"CREATE TYPE {kind} AS ENUM ({distinct})")
            values = self.database.array(f"SELECT unnest(enum_range(NULL::{kind}))")
            code = f"enum_code(cell::TEXT::{kind})::INTEGER"
        width = "TINYINT" if len(values) < 2**7 else "SMALLINT" if len(values) < 2**15 else "INTEGER"
        return Cells(self.compute(column, f"coalesce({code}, -1)::{width}"), values)

    def text(self, row: int | np.integer, column: str) -> str:
        """One cell, trimmed."""
        return self.database.rows(self.query(column, "x", f"LIMIT 1 OFFSET {row}"))[0][0] or ""

    def part_of(self, rows: Any) -> Any:
        """The position in `parts` of each of these rows."""
        origins = rows if self._origin is None else self._origin[rows]
        return np.searchsorted(self._part_ptr, origins, side="right") - 1

    def row_numbers(self, rows: Ints) -> Ints:
        """What the user would call each of a few rows, in its own file."""
        owners = self.part_of(rows)
        numbers = (rows if self._origin is None else self._origin[rows]) - self._part_ptr[owners]
        for at in np.unique(owners):
            numbers[owners == at] = self.parts[at].row_numbers(numbers[owners == at].tolist())
        return numbers

    def place(self, row: int | np.integer, column: str | None = None) -> str:
        """A row or a cell as it appears in a message."""
        place = f"{self.parts[self.part_of(row)].name}, row {self.row_numbers(np.array([row]))[0]}"
        return place if column is None else f'{place}, column "{column}"'

    def bad_cell(self, row: int | np.integer, column: str, fault: str) -> SurefootError:
        """The error for a cell that cannot be used."""
        return SurefootError(f"{self.place(row, column)}: {fault}. {self.remedy}")

    def partitions(self, keys: Sequence[str], count: int) -> Iterator[Table]:
        """The rows, shuffled through the disk into tables that share no value of the `keys`."""
        folder = self.database.scratch()
        share = f"{self._hash(keys)} % {count}"
        numbered = f"SELECT *, row_number() OVER () - 1 AS origin FROM {self._relation}"
        self.database.run(
            f"COPY (SELECT *, {share} AS share FROM ({numbered})) TO {literal(str(folder))} "
            "(FORMAT parquet, PARTITION_BY share)",
            "Splitting the log",
        )
        for files in sorted(folder.iterdir()):
            listed = ", ".join(map(file_literal, files.iterdir()))
            partition = copy(self)
            partition._relation, partition.remarks = "share", []
            partition.n_rows = self.database.rows(
                f"CREATE OR REPLACE TABLE share AS FROM read_parquet([{listed}]) ORDER BY origin"
            )[0][0]
            partition._origin = self.database.array("SELECT origin FROM share")
            yield partition

    def key_hashes(self, keys: Sequence[str]) -> NDArray[np.uint64]:
        """A hash of each distinct value of the `keys`."""
        return self.database.array(f"SELECT DISTINCT {self._hash(keys)} FROM {self._relation}")

    def _hash(self, keys: Sequence[str]) -> str:
        """Spellings that could be one label, such as 7 and 7.0, must hash alike."""
        texts = [f"nfc_normalize(trim({self._slots[key]}::TEXT, {_SPACES}))" for key in keys]
        cells = [f"coalesce(hash(try_cast({t} AS DOUBLE) + 0), 0)" for t in texts]
        words = [f"if(try_cast({t} AS DOUBLE) IS NULL, {t}, '')" for t in texts]
        return f"hash({', '.join(cells + words)})"


def _no_column(source: str, name: str, header: Sequence[str], remedy: str) -> SurefootError:
    names = [each for each in header if each]
    return SurefootError(
        f'{source} has no column "{name}".{did_you_mean(name, names)} '
        f"Its columns are {listing((quoted(each[:60]) for each in names), 20)}. {remedy}".strip()
    )

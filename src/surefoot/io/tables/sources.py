"""From a path, a glob, a list of them or a data frame, to an open table."""

import glob
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from surefoot.io.tables.database import Database, open_database
from surefoot.io.tables.delimited import DelimitedPart
from surefoot.io.tables.options import Spelling
from surefoot.io.tables.parts import JsonPart, Part, damaged, frame_part, parquet_part
from surefoot.io.tables.table import Table
from surefoot.io.tables.workbooks import workbook_part
from surefoot.model.errors import SurefootError, did_you_mean

PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREADABLE = (".json", ".zip", ".bz2", ".xz", ".zst", ".pkl", ".npz", ".feather", ".h5", ".hdf5")


def suffix(path: str | os.PathLike[str]) -> str:
    """The extension that tells a file's format, in lower case and looking through ".gz"."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def is_files(source: object) -> bool:
    """Whether `source` names files."""
    each = source if isinstance(source, list | tuple) else [source]
    return all(isinstance(item, str | os.PathLike) for item in each)


def files_of(source: Any) -> list[Path]:
    """The files that a path, a glob or a list of them names, each once."""
    patterns = source if isinstance(source, list | tuple) else [source]
    if not patterns:
        raise SurefootError("The list of files is empty. Name at least one.")
    paths = [path for pattern in patterns for path in _matches(os.fspath(pattern))]
    for path in paths:
        if path.is_dir():
            raise SurefootError(f'{path} is a folder. Name its files, as in "{path / "*.csv"}".')
    return list({path.resolve(): path for path in paths}.values())


def _matches(pattern: str) -> list[Path]:
    expanded = os.path.expanduser(pattern)  # noqa: PTH111 (Path's raises on "~$book.xlsx")
    if os.path.exists(expanded):  # noqa: PTH110 (Path's raises on a name that is too long)
        return [Path(expanded)]
    found = map(Path, glob.glob(expanded, recursive=True))  # noqa: PTH207 (may be absolute)
    if paths := sorted(filter(_is_data, found)):
        return paths
    neighbours = glob.glob(f"{glob.escape(str(Path(expanded).parent))}/*")  # noqa: PTH207
    raise SurefootError(
        f"{pattern}: there is no such file."
        + (did_you_mean(expanded, map(Path, neighbours)) or " Check the name and the folder.")
    )


def _is_data(path: Path) -> bool:
    """Not a dead link, nor what Excel and Spark leave beside their files."""
    return path.exists() and not path.name.startswith(("~$", "_SUCCESS"))


@contextmanager
def file_errors(name: str) -> Iterator[None]:
    """Turn a failure to read `name` into a message."""
    try:
        yield
    except (duckdb.OutOfMemoryException, MemoryError):
        raise SurefootError(
            f"{name} does not fit in the memory and temporary disk space here. "
            "Point TMPDIR at a larger disk, or count the log in parts with count_log."
        ) from None
    except duckdb.Error as error:
        raise damaged(name, error) from None
    except OSError as error:
        raise SurefootError(
            f"{name}: cannot read the file ({error.strerror or error}). Check its permissions."
        ) from None


@contextmanager
def open_table(source: Any, expected: Collection[str], spelling: Spelling) -> Iterator[Table]:
    """The table whose header has some of the `expected` names. No row is read yet."""
    with open_database() as database:
        if is_files(source):
            parts = [_file_part(path, database, spelling, expected) for path in files_of(source)]
        else:
            parts = [_frame_part(source, database)]
        table = Table(database, parts, spelling)
        with file_errors(table.name):
            yield table


def _file_part(
    path: Path, database: Database, spelling: Spelling, expected: Collection[str]
) -> Part:
    name, kind = str(path), suffix(path)
    if kind in _UNREADABLE:
        raise SurefootError(
            f"{name}: Surefoot does not read {kind} files here. Save the table as CSV, "
            "Parquet, JSON Lines (.jsonl) or xlsx."
        )
    with file_errors(name):
        if path.is_file() and not path.stat().st_size:
            raise SurefootError(f"{name} is empty. It needs a header and at least one row.")
        if kind in PARQUET:
            return parquet_part(path, name, database)
        if kind in JSON_LINES:
            return JsonPart(path, name, database, spelling)
        if kind in WORKBOOKS:
            return workbook_part(path, name, database, spelling, expected)
        return DelimitedPart(path, name, database, spelling, expected)


def _frame_part(frame: Any, database: Database) -> Part:
    if isinstance(frame, Mapping):
        frame = {str(name): _as_array(column) for name, column in frame.items()}
    try:
        return frame_part(frame, database)
    except (duckdb.Error, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise SurefootError(
            f"A {type(frame).__name__} cannot be read as a table ({reason}). "
            "Pass a path, a glob, or a pandas or Polars frame."
        ) from None


def _as_array(column: Any) -> Any:
    if isinstance(column, np.ndarray) and column.dtype.kind in "biufM":
        return column
    return np.array([None if cell is None else str(cell) for cell in column], dtype=object)

"""One file or frame of a table; and the kinds that DuckDB reads as they are."""

import gzip
import json
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from surefoot.io.tables.database import Database, file_literal, identifier, literal
from surefoot.io.tables.options import Spelling
from surefoot.model.errors import SurefootError


class Part:
    """Named columns that a query can select."""

    is_typed = False
    """Its columns have types, and are quick to read one at a time."""
    separator = ""

    def __init__(self, name: str, header: Sequence[str], description: str) -> None:
        self.name, self.header, self.description = name, list(header), description

    def select(self, positions: Sequence[int]) -> str:
        """A query for the columns at these positions."""
        raise NotImplementedError

    def tidy(self) -> bool:
        """After a query has failed, prepare a second try if one could succeed."""
        return False

    def row_numbers(self, indices: Sequence[int]) -> list[int]:
        """What the user would call the data rows at these indices."""
        return [index + 1 for index in indices]


class TypedPart(Part):
    """A Parquet file or a data frame."""

    is_typed = True

    def __init__(self, name: str, database: Database, relation: str, description: str) -> None:
        described = database.rows(f"DESCRIBE FROM {relation}")
        super().__init__(name, [row[0] for row in described], description)
        self._relation = relation

    def select(self, positions: Sequence[int]) -> str:
        """A query for the columns at these positions."""
        return f"SELECT {', '.join(f'#{at + 1}' for at in positions)} FROM {self._relation}"


def parquet_part(path: Path, name: str, database: Database) -> Part:
    """A Parquet file."""
    relation = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
    return TypedPart(name, database, relation, "Parquet")


def frame_part(frame: Any, database: Database) -> Part:
    """A pandas, Polars or Arrow frame, or a dict of NumPy arrays."""
    if any(getattr(getattr(frame, "index", None), "names", ())):
        frame = frame.reset_index([name for name in frame.index.names if name not in frame.columns])
    view = database.scratch().name
    database.connection.register(view, frame)
    return TypedPart("The data frame", database, identifier(view), "a data frame")


class JsonPart(Part):
    """JSON Lines. A key that a line lacks is an empty cell."""

    def __init__(self, path: Path, name: str, database: Database, spelling: Spelling) -> None:
        self._path = plain_text(path, name, database, spelling, always=True)
        self._relation = f"read_ndjson_objects({file_literal(self._path)})"
        names = "unnest(json_keys(json))"
        try:
            first = database.rows(f"SELECT {names} FROM (FROM {self._relation} LIMIT 1)")
            every = database.rows(f"SELECT DISTINCT {names} FROM {self._relation}")
        except duckdb.InvalidInputException:
            raise damaged(name, self._first_fault()) from None
        keys = dict.fromkeys(key for (key,) in first + sorted(every))
        super().__init__(name, list(keys), "JSON Lines")

    def _first_fault(self) -> str:
        with self._path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    json.loads(line.strip() or "{}")
                except (ValueError, RecursionError):
                    return f"line {number:,} is not one whole JSON object, as each line must be"
        return "a line is too long"

    def select(self, positions: Sequence[int]) -> str:
        """A query for the columns at these positions."""
        keys = [self.header[at].replace("~", "~0").replace("/", "~1") for at in positions]
        pointers = ", ".join(literal(f"/{key}") for key in keys)
        cells = ", ".join(f"cells[{at + 1}]" for at in range(len(keys)))
        extracted = f"SELECT json_extract_string(json, [{pointers}]) AS cells FROM {self._relation}"
        return f"SELECT {cells} FROM ({extracted})"

    def row_numbers(self, indices: Sequence[int]) -> list[int]:
        """The lines of the data rows at these indices."""
        with self._path.open("rb") as lines:
            filled = (number for number, line in enumerate(lines, 1) if line.strip())
            return pick(filled, indices)


def pick(numbers: Iterator[int], indices: Sequence[int]) -> list[int]:
    """The numbers at a few indices of a long stream."""
    found, consumed = {}, 0
    for index in sorted(set(indices)):
        found[index] = next(islice(numbers, index - consumed, None), index + 1)
        consumed = index + 1
    return [found[index] for index in indices]


def plain_text(
    path: Path, name: str, database: Database, spelling: Spelling, *, always: bool = False
) -> Path:
    """The file as uncompressed UTF-8 that can be read twice: itself, or a scratch copy."""
    is_packed = path.suffix.lower() == ".gz"
    if path.is_file() and spelling.codec == "utf-8-sig" and not (is_packed or always):
        return path
    copy = database.scratch()
    with (
        text_errors(name, spelling),
        (gzip.open if is_packed else open)(path, "rt", encoding=spelling.codec, newline="") as text,
        copy.open("w", encoding="utf-8", newline="") as target,
    ):
        shutil.copyfileobj(text, target)
    return copy


@contextmanager
def text_errors(name: str, spelling: Spelling) -> Iterator[None]:
    """Explain a failure to turn a file's bytes into text."""
    try:
        yield
    except UnicodeError:
        raise SurefootError(
            f"{name} is not {spelling.encoding or 'UTF-8'} text. Name its encoding with "
            "--encoding, such as cp1252 or utf-16, or save it as CSV UTF-8."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged(name, error) from None


def damaged(name: str, cause: object) -> SurefootError:
    """The error for a file that its format's reader refuses."""
    reason = str(cause).strip().partition("\n")[0].rstrip(".")[:300] or type(cause).__name__
    return SurefootError(
        f"{name} is damaged, or is not what its name says ({reason}). Export or copy it again."
    )

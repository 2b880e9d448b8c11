"""One file or frame of a table; and the kinds of file that DuckDB reads as they are."""

import gzip
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np

from surefoot.io.tables.database import Database, file_literal, literal
from surefoot.model.arrays import Ints
from surefoot.model.errors import SurefootError


class Part:
    """Named columns that a query can select from `relation`."""

    is_typed = False
    """Its columns have types, and are quick to read one at a time."""
    hides_errors = False
    """It is a workbook whose error cells look empty."""
    separator = relation = ""

    def __init__(self, name: str, header: Sequence[str], description: str) -> None:
        self.name, self.header, self.description = name, list(header), description
        self.partitions: dict[str, str] = {}
        """The last columns of the header, which hold what the file's folders say."""

    def select(self, positions: Sequence[int]) -> str:
        """A query for the columns at these positions."""
        fixed = {name: f"nullif({literal(text)}, '')" for name, text in self.partitions.items()}
        cells = (fixed.get(self.header[at], f"#{at + 1}") for at in positions)
        return f"SELECT {', '.join(cells)} FROM {self.relation}"

    def tidy(self) -> None:
        """After a query has failed, name the fault or prepare a second try."""

    def row_numbers(self, indices: Ints) -> Ints:
        """What the user would call the data rows at these indices."""
        return indices + 1


def typed_part(name: str, database: Database, relation: str, description: str) -> Part:
    """A relation that DuckDB can describe, such as a Parquet file."""
    part = Part(name, [row[0] for row in database.rows(f"DESCRIBE FROM {relation}")], description)
    part.relation, part.is_typed = relation, True
    return part


class JsonPart(Part):
    """JSON Lines. A key that a line lacks is an empty cell."""

    def __init__(self, path: Path, name: str, database: Database) -> None:
        self._path = path
        objects = f"read_ndjson_objects({file_literal(path)}, ignore_errors = true)"
        names = "unnest(coalesce(json_keys(json), [NULL]))"
        every = [key for (key,) in database.rows(f"SELECT DISTINCT {names} FROM {objects}")]
        if None in every:
            at = database.array(f"SELECT json IS NULL FROM {objects}").argmax(0, keepdims=True)
            raise damaged(name, f"line {self.row_numbers(at)[0]:,} is not one whole JSON object")
        first = [key for (key,) in database.rows(f"SELECT {names} FROM (FROM {objects} LIMIT 1)")]
        super().__init__(name, list(dict.fromkeys(first + sorted(every))), "JSON Lines")
        paths = ["/" + key.replace("~", "~0").replace("/", "~1") for key in self.header]
        found = f"json_extract_string(json, [{', '.join(map(literal, paths))}]) AS cells"
        cells = ", ".join(f"cells[{at + 1}]" for at in range(len(paths)))
        self.relation = f"(SELECT {cells} FROM (SELECT {found} FROM {objects}))"

    def row_numbers(self, indices: Ints) -> Ints:
        """The lines of the data rows at these indices."""
        with self._path.open("rb") as lines:
            return pick((number for number, line in enumerate(lines, 1) if line.strip()), indices)


def pick(numbers: Iterator[int], indices: Ints) -> Ints:
    """The numbers at a few indices of a long stream."""
    return np.fromiter(islice(numbers, int(indices.max()) + 1), int).take(indices, mode="clip")


def utf8_copy(path: Path, database: Database, codec: str) -> Path:
    """A scratch copy of the file, uncompressed and with no byte-order mark."""
    copy, open_file = database.scratch(), gzip.open if path.suffix.lower() == ".gz" else open
    with (
        open_file(path, "rt", encoding=codec, newline="") as text,
        copy.open("w", encoding="utf-8", newline="") as file,
    ):
        shutil.copyfileobj(text, file)
    return copy


@contextmanager
def file_errors(name: str, encoding: str | None = None) -> Iterator[None]:
    """Turn a failure to read `name` into a message."""
    try:
        yield
    except (duckdb.OutOfMemoryException, MemoryError):
        raise SurefootError(
            f"{name} does not fit in the memory and temporary disk space here. "
            "Point TMPDIR at a larger disk, or count the log in parts with count_log."
        ) from None
    except UnicodeError:
        raise SurefootError(
            f"{name} is not {encoding or 'UTF-8'} text. Name its encoding with "
            "--encoding, such as cp1252 or utf-16, or save it as CSV UTF-8."
        ) from None
    except (duckdb.Error, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged(name, error) from None
    except OSError as error:
        raise SurefootError(
            f"{name}: cannot read the file ({error.strerror or error}). Check its permissions."
        ) from None


def damaged(name: str, cause: object) -> SurefootError:
    """The error for a file that its format's reader refuses."""
    reason = str(cause).strip().partition("\n")[0].rstrip(".")[:300] or type(cause).__name__
    return SurefootError(
        f"{name} is damaged, or is not what its name says ({reason}). Export or copy it again."
    )

"""Making columns ready to be fetched. Text is parsed once, into memory or onto the disk."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

import duckdb

from surefoot.io.tables.database import Database
from surefoot.io.tables.headers import required
from surefoot.io.tables.parts import Part, file_errors

_SAME = "Every file needs the same columns."
_GLANCE_ROWS = 200
_MOST_UNITED = 200
_BAD_DATA = (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.NotSupportedError)
_LOOKS = {"INTEGER": r"0|-?[1-9][0-9]{0,8}", "DOUBLE": r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?"}
_CASTS = {"TEXT": "#{0}", "INTEGER": "#{0}::INTEGER", "DOUBLE": "#{0}::TEXT::DOUBLE"}
# Only a cell that is spelled as its integer would be: not 007, and not 0.4.
_CHECKS = {"INTEGER": "if(cast{0}::TEXT <> #{0}::TEXT, error('not an integer'), cast{0})"}


def stage(
    database: Database, parts: Sequence[Part], columns: Sequence[str], plain: Collection[str]
) -> tuple[str, list[int]]:
    """A relation whose columns c0, c1, ... are `columns`, and its number of rows from each part.

    The `plain` columns are wanted only as numbers with decimal points, so their spelling may go.
    """
    positions = {p: [required(p.header, c, p.name, _SAME) for c in columns] for p in parts}
    if len(parts) <= _MOST_UNITED and all(part.is_typed for part in parts):
        queries = [part.select(at) for part, at in positions.items()]
        if len({database.types(query) for query in queries}) == 1:
            sizes = [database.rows(f"SELECT count(*) FROM ({query})")[0][0] for query in queries]
            slots = ", ".join(f"c{at}" for at in range(len(columns)))
            return f"({' UNION ALL '.join(queries)}) AS parts({slots})", sizes
    # Numbers are far quicker to work with. A guess at them is checked in every cell.
    with suppress(*_BAD_DATA):
        head = database.rows(f"FROM ({parts[0].select(positions[parts[0]])}) LIMIT {_GLANCE_ROWS}")
        kinds = [_guess([row[at] for row in head], c in plain) for at, c in enumerate(columns)]
        return "staged", _copied(database, positions, kinds)
    return "staged", _copied(database, positions, ["TEXT"] * len(columns), may_tidy=True)


def _guess(cells: list[object], is_plain: bool) -> str:
    kind, filled = "DOUBLE" if is_plain else "INTEGER", [c for c in cells if c is not None]
    return kind if filled and all(re.fullmatch(_LOOKS[kind], str(c)) for c in filled) else "TEXT"


def _copied(
    database: Database, positions: dict[Part, list[int]], kinds: list[str], may_tidy: bool = False
) -> list[int]:
    """Fill the table `staged`, and count the rows of each part."""
    columns = ", ".join(f"c{at} {kind}" for at, kind in enumerate(kinds))
    database.rows(f"CREATE OR REPLACE TABLE staged ({columns})")
    # Within its check, each cast would be done twice.
    casts = ", ".join(f"{_CASTS[kind].format(at)} AS cast{at}" for at, kind in enumerate(kinds, 1))
    cells = ", ".join(_CHECKS.get(kind, "cast{0}").format(at) for at, kind in enumerate(kinds, 1))

    def insert(part: Part) -> int:
        raw = ", ".join(f"raw{at}" for at in range(len(kinds)))
        rows = f"SELECT *, {casts} FROM ({part.select(positions[part])}) AS part({raw})"
        query = f"INSERT INTO staged SELECT {cells} FROM ({rows})"
        return database.run(query, f"Reading {part.name}")

    def insert_tidied(part: Part) -> int:
        with suppress(*_BAD_DATA):
            return insert(part)
        with file_errors(part.name):
            part.tidy()
            return insert(part)

    return list(map(insert_tidied if may_tidy else insert, positions))

"""CSV and TSV files. DuckDB reads a regular one; any other is first copied into regular form."""

import csv
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from surefoot.io.tables.database import Database, file_literal, literal
from surefoot.io.tables.headers import HEAD_ROWS, header_row
from surefoot.io.tables.options import Spelling
from surefoot.io.tables.parts import Part, pick, plain_text, text_errors
from surefoot.io.tables.words import unmarked
from surefoot.model.errors import SurefootError
from surefoot.model.notes import counted
from surefoot.solvers.progress import progress_bar

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "vertical bars"}
_HEAD_CHARACTERS = 1 << 18
_BUFFER_BYTES = 1 << 23


class DelimitedPart(Part):
    """Rows of text. Nothing about a column is guessed from its first values."""

    def __init__(
        self,
        path: Path,
        name: str,
        database: Database,
        spelling: Spelling,
        expected: Collection[str],
    ) -> None:
        self.name, self._database, self._spelling = name, database, spelling
        self._path = plain_text(path, name, database, spelling)
        self._regular: Path | None = None
        self.separator, self._header_row, header = self._find_header(expected)
        description = f"text separated by {_SEPARATORS[self.separator]}"
        if self._header_row > 1:
            description += f", with the header in row {self._header_row}"
        super().__init__(name, [str(unmarked(cell)) for cell in header], description)
        self._is_plain = self._header_row == 1 and not any({"\n", "\r"} & set(c) for c in header)

    def _find_header(self, expected: Collection[str]) -> tuple[str, int, list[str]]:
        with (
            text_errors(self.name, self._spelling),
            self._path.open(encoding="utf-8-sig", newline="") as text,
        ):
            lines = list(islice(iter(lambda: text.readline(_HEAD_CHARACTERS), ""), HEAD_ROWS))
        if not any(line.strip() for line in lines):
            raise SurefootError(f"{self.name} is empty. It needs a header and at least one row.")
        if lines[0].count("\0") > 2:
            with text_errors(self.name, self._spelling):
                raise UnicodeError
        heads = {separator: _split(lines, separator) for separator in _SEPARATORS}
        merits = {separator: header_row(rows, expected) for separator, rows in heads.items()}
        separator = max(merits, key=lambda each: merits[each][:2])
        index = merits[separator][2]
        return separator, index + 1, heads[separator][index] if heads[separator] else []

    def select(self, positions: Sequence[int]) -> str:
        """A query for the columns at these positions."""
        if not self._is_plain:
            self.tidy()
        columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(len(self.header)))
        return f"""
            SELECT {", ".join(f"c{at}" for at in positions)} FROM read_csv(
                {file_literal(self._regular or self._path)}, columns = {{{columns}}},
                delim = {literal(self.separator)}, quote = '"', escape = '"', header = true,
                auto_detect = false, strict_mode = true, hive_partitioning = false,
                compression = 'none', buffer_size = {_BUFFER_BYTES})"""

    def tidy(self) -> bool:
        """Copy the rows under the header, with one kind of line end and one width."""
        if self._regular:
            return False
        self._regular, width, short = self._database.scratch(), len(self.header), 0
        with (
            self._regular.open("w", encoding="utf-8", newline="") as text,
            progress_bar(f"Tidying {self.name}", unit="row") as bar,
        ):
            writer = csv.writer(text, delimiter=self.separator)
            writer.writerow(range(width))
            for number, cells in self._records():
                if len(cells) > width and any(cell.strip() for cell in cells[width:]):
                    raise SurefootError(
                        f"{self.name}, row {number} has {len(cells)} cells, but the header has "
                        f"{width}. Put quotes around a value that contains the separator."
                    )
                bar.update()
                short += len(cells) < width and bool(self.header[-1]) and any(cells)
                writer.writerow(cells[:width] + [""] * (width - len(cells)))
        if short:
            self.description += f" ({counted(short, 'short row')} filled with empty cells)"
        return True

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row under the header, with its number. Like DuckDB, this skips empty lines."""
        number = 0
        with (
            text_errors(self.name, self._spelling),
            self._path.open(encoding="utf-8-sig", newline="") as text,
        ):
            try:
                for number, cells in enumerate(_reader(text, self.separator, strict=True), 1):
                    if cells and number > self._header_row:
                        yield number, cells
            except csv.Error as error:
                raise SurefootError(
                    f"{self.name}, row {number + 1}: a quoted value is not closed properly "
                    f'({error}). Close it, and write a quote inside it as "".'
                ) from None

    def row_numbers(self, indices: Sequence[int]) -> list[int]:
        """The numbers that a spreadsheet would show for the data rows at these indices."""
        return pick((number for number, _ in self._records()), indices)


def _reader(lines: Iterator[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    try:
        return list(_reader(iter(lines), separator, strict=False))
    except csv.Error:
        return []

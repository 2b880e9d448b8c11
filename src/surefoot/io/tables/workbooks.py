"""Spreadsheets, whose cells are written out as text and then read like any other."""

import csv
import datetime
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from surefoot.io.tables.database import Database
from surefoot.io.tables.delimited import DelimitedPart
from surefoot.io.tables.headers import HEAD_ROWS, header_row
from surefoot.io.tables.options import Spelling
from surefoot.io.tables.parts import Part, damaged
from surefoot.model.errors import SurefootError, did_you_mean, listing
from surefoot.model.labels import quoted
from surefoot.model.limits import MAX_WORKBOOK_BYTES, check_size


def workbook_part(
    path: Path, name: str, database: Database, spelling: Spelling, expected: Collection[str]
) -> Part:
    """The sheet that has the expected columns."""
    check_size(path.stat().st_size, MAX_WORKBOOK_BYTES, f"bytes in {name}", "Save it as CSV.")
    copy = database.scratch()
    try:
        with path.open("rb") as file, copy.open("w", encoding="utf-8", newline="") as text:
            workbook = CalamineWorkbook.from_filelike(file)
            title = _choose_sheet(workbook, name, spelling.sheet, expected)
            rows = workbook.get_sheet_by_name(title).to_python(skip_empty_area=False)
            csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_text, row) for row in rows)
    except CalamineError as error:
        raise damaged(name, error) from None
    part = DelimitedPart(copy, name, database, replace(spelling, encoding=None), expected)
    part.description = part.description.replace("text separated by commas", f'the sheet "{title}"')
    return part


def _choose_sheet(
    workbook: CalamineWorkbook, name: str, asked: str | None, expected: Collection[str]
) -> str:
    titles = workbook.sheet_names
    if asked is not None and asked not in titles:
        raise SurefootError(
            f'{name} has no sheet "{asked}".'
            + (did_you_mean(asked, titles) or f" Its sheets are {listing(map(quoted, titles))}.")
        )
    if asked is not None or len(titles) == 1:
        return asked or titles[0]
    found = {}
    for title in titles:
        head = workbook.get_sheet_by_name(title).to_python(nrows=HEAD_ROWS)
        found[title] = header_row([list(map(_text, row)) for row in head], expected)[0]
    best = [title for title in titles if found[title] == max(found.values())]
    if len(best) > 1 and found[best[0]]:
        raise SurefootError(
            f"{name}: the sheets {listing(map(quoted, best))} all have the columns to read. "
            "Choose one with --sheet, or save it as a file of its own."
        )
    return best[0]


def _text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return str(cell)

"""A column of times: numbers, dates in any usual spelling, or numbered names such as "week 9"."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.io.tables.database import literal
from surefoot.io.tables.numbers import NO_VALUE, numbers, or_fault
from surefoot.io.tables.table import Table
from surefoot.model.arrays import Bools, Floats
from surefoot.model.errors import SurefootError

_SECONDS_A_DAY = 86_400
_NUMBER = re.compile(r"(?!(0\d|1[0-2])\.(19|20)\d\d$)[-+]?[\d,]*\.?[\d,]*(e[-+]?\d+)?", re.I)
_NUMBERED = re.compile(
    r"(?!jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)([^\W\d]+[ -]?)\d+", re.I
)
_CLOCKS = ["", *(f" {clock}" for clock in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%n", "%I:%M %p"))]
_CLOCKS += [" %I:%M:%S %p", " %I %p", " %H:%M %z", " %H:%M:%S %z", " %H:%M:%S.%n %z"]
_NAMED = [
    date.replace("%b", month).replace("%Y", year)
    for year in ("%y", "%Y")
    for month in ("%b", "%B")
    for date in ("%d %b %Y", "%b %d %Y", "%b %Y")
]
_ORDERS = {
    "day first": ["%d %m %y", "%d %m %Y", "%m %Y", *_NAMED],
    "month first": ["%m %d %y", "%m %d %Y", "%m %Y", *_NAMED],
    "year first": ["%y %m %d"],
}
_YEAR_FIRST = ["%Y %m %d", "%Y %m", "%Y %b %d", "%Y %b", "%Y %B %d", "%G w%V", "%Gw%V"]
_TIDYING = [
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"\bsept\b", "sep"),
    (r"(\d)t(\d)", r"\1 \2"),
    (r" ?(z|utc|gmt)$", ""),
    (r"(\d)([ap]m)$", r"\1 \2"),
    (r"^(\w+)[-/., ]+(\w+)(?:[-/., ]+(\w+))?,?", r"\1 \2 \3"),
    (r"(:\d\d(?:\.\d+)?)([-+]\d)", r"\1 \2"),
]


def times(table: Table, column: str, wanted: Bools) -> NDArray[Any]:
    """Each row's time as a number, in days for dates. The `wanted` rows must all have one."""
    span = table.integer_range(column)
    if span and max(-span[0], span[1]) < 2**31 and table.is_full(column):
        return table.compute(column, "cell::INTEGER")
    values = _read(table, column, wanted)
    for row in np.flatnonzero(~np.isfinite(values) & wanted)[:1]:
        text = table.text(row, column)[:60]
        unknown = f'"{text}" is not a number or a date like the others (see --date-format)'
        raise table.bad_cell(row, column, unknown if text else "the time is empty")
    if wanted.all() and np.abs(values[[values.argmin(), values.argmax()]]).max() < 2**31:
        whole = values.astype(np.int32)
        return whole if (whole == values).all() else values
    return values


def _read(table: Table, column: str, wanted: Bools) -> Floats:
    kind, spelled = table.type_of(column), table.spelling.date_format
    if kind.startswith(("DATE", "TIME", "INTERVAL")):
        return _days(table, column, "cell")
    if spelled:
        return _as_spelled(table, column, spelled)
    first = int(wanted.argmax())
    head = table.database.array(table.query(column, "coalesce(x, '')", f"LIMIT 9 OFFSET {first}"))
    # The median by length is a proper value even if one cell holds a unit or a slip.
    texts = sorted((text for text in head if text.lower() not in NO_VALUE), key=len) or ["0"]
    if 2 * sum(bool(_NUMBER.fullmatch(text)) for text in texts) >= len(texts):
        return numbers(table, column, wanted)
    example = texts[len(texts) // 2]
    if numbered := _NUMBERED.fullmatch(example):
        pattern = literal(rf"(?i)^{numbered[1].rstrip(' -')}[ -]?(\d+)$")
        return table.compute(column, or_fault(f"nullif(regexp_extract(x, {pattern}, 1), '')"))
    if re.fullmatch(r"\d\d?:\d\d(:[\d.]+)?", example):
        return _days(table, column, "try_cast(x AS INTERVAL)")
    if re.fullmatch(r"\d{4}[- ]?q\d|q\d[- /]?\d{4}", example, re.I):
        year, quarter = (f"regexp_extract(x, '(?i){p}', 1)" for p in (r"(\d{4})", "q([1-4])"))
        month = f"3 * try_cast({quarter} AS INT) - 2"
        return _days(table, column, f"make_date(try_cast({year} AS INT), {month}, 1)")
    return _dates(table, column, wanted)


def _days(table: Table, column: str, moment: str) -> Floats:
    return table.compute(column, or_fault(f"epoch({moment}) / {_SECONDS_A_DAY}"))


def _as_spelled(table: Table, column: str, date_format: str) -> Floats:
    if "%" not in date_format or re.search(r"%(?!-?[aAbBcdfgGHIjmMnpSuUVwWxXyYzZ%])", date_format):
        raise SurefootError(
            f'--date-format: "{date_format}" is not a strptime format. '
            'For 31/01/24 give "%d/%m/%y"; for 1/31/2024 9:30 give "%m/%d/%Y %H:%M".'
        )
    return _days(table, column, f"try_strptime(x, {literal(date_format)})")


def _dates(table: Table, column: str, wanted: Bools) -> Floats:
    is_iso = r"regexp_matches(x, '^\d{4}[-/]\d\d?[-/]')"
    iso = _days(table, column, f"CASE WHEN {is_iso} THEN try_cast(x AS TIMESTAMPTZ) END")
    if not (np.isinf(iso) & wanted).any():
        return iso
    readings = {order: _days(table, column, _parser(dates)) for order, dates in _ORDERS.items()}
    faults = {order: int((np.isinf(days) & wanted).sum()) for order, days in readings.items()}
    best, *rivals = [order for order in readings if faults[order] == min(faults.values())]
    usable = wanted & np.isfinite(readings[best])
    for rival in rivals if not faults[best] else ():
        differs = usable & (readings[rival] != readings[best])
        # 13/01/24 is rarely 2013: that is a rival only if it makes the log's period shorter.
        if differs.any() and (
            rival != "year first"
            or np.ptp(readings[rival][usable]) < np.ptp(readings[best][usable])
        ):
            raise _ambiguous(
                table, column, int(differs.argmax()), [readings[best], readings[rival]]
            )
    if len(rivals) < len(readings) - 1 and faults["day first"] != faults["month first"]:
        table.remarks.append(f'The dates in "{column}" have the {best}.')
    return readings[best]


def _parser(dates: list[str]) -> str:
    """SQL that reads a date in one of these forms, or with a four-digit year first."""
    text = "lower(x)"
    for pattern, replacement in _TIDYING:
        text = f"regexp_replace({text}, {literal(pattern)}, {literal(replacement)})"

    def parse(forms: list[str]) -> str:
        formats = ", ".join(literal(form + clock) for clock in _CLOCKS for form in forms)
        return f"try_strptime(trim({text}), [{formats}])"

    return rf"if(regexp_matches(x, '^\d{{4}}\D'), {parse(_YEAR_FIRST)}, {parse(dates)})"


def _ambiguous(table: Table, column: str, row: int, readings: list[Floats]) -> SurefootError:
    one, other = (np.datetime64(int(days[row] // 1), "D").item() for days in readings)
    return SurefootError(
        f'{table.place(row, column)}: "{table.text(row, column)}" could be {one:%d %B %Y} or '
        f"{other:%d %B %Y}, and no other date settles it. Say how the dates are written, "
        'as in --date-format "%d/%m/%y" or --date-format "%m/%d/%Y".'
    )

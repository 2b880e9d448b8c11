"""Dates as people spell them, as days since 1970."""

import math
import re
from datetime import date

ORDERS = ("day first", "month first", "year first")

_EPOCH = date(1970, 1, 1).toordinal()
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|t|of|at")
_MONTH_AND_YEAR = re.compile(r"[a-z]+(-| ?')\d\d", re.I)
_FIRST_YEAR_OF_1900S = 69


def day_number(text: str, order: str) -> float:
    """The date's day, if its numbers stand in this order where that is open; else infinity."""
    tokens = re.findall(r"[^\W\d_]+|\d+", text.lower())
    tokens = [token for token in tokens if not _FILLER.fullmatch(token)]
    numbers = [token for token in tokens if token.isdecimal()]
    names = [token for token in tokens if not token.isdecimal()]
    try:
        day = _named(text, names[0], numbers) if len(names) == 1 else _numeric(tokens, order)
    except (ValueError, KeyError, OverflowError):
        return math.inf
    return day.toordinal() - _EPOCH


def _year(text: str) -> int:
    if len(text) not in (2, 4):
        raise ValueError(text)
    return int(text) + (0 if len(text) == 4 else 2000 - 100 * (int(text) >= _FIRST_YEAR_OF_1900S))


def _numeric(numbers: list[str], order: str) -> date:
    if len(numbers) == 1:
        return date.fromisoformat(numbers[0])
    if len(numbers) == 2:
        month, year = sorted(numbers, key=len)
        # 01/02 could be a day or a month, so the year must be written in full.
        return date(_year(year if len(year) == 4 else ""), int(month), 1)
    first, second, third = numbers
    if len(first) == 4 or order == "year first":
        return date(_year(first), int(second), int(third))
    day, month = (first, second) if order == "day first" else (second, first)
    return date(_year(third), int(month), int(day))


def _named(text: str, name: str, numbers: list[str]) -> date:
    """A date with a month's name, a quarter's Q or a week's W."""
    if name == "q":
        quarter, year = sorted(numbers, key=len)
        return date(_year(year), 3 * int(quarter) - 2, 1)
    if len(numbers) == 1:
        # Spreadsheets write January 2024 as Jan-24, but "Jan 24" may be a day.
        is_year = len(numbers[0]) == 4 or _MONTH_AND_YEAR.fullmatch(text)
        return date(_year(numbers[0] if is_year else ""), _MONTHS[name], 1)
    year, part = numbers if numbers and len(numbers[0]) == 4 else numbers[::-1]
    if name == "w":
        return date.fromisocalendar(_year(year), int(part), 1)
    return date(_year(year), _MONTHS[name], int(part))

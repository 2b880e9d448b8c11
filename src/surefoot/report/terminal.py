"""Plain text for a terminal: paragraphs and tables."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

WIDTH = 100
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?%?|<1%|-?inf|-?")


def safe(text: object) -> str:
    """The text with control characters spelled out, so that a label cannot steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def paragraph(text: str, first: str = "") -> str:
    """The text wrapped, after the prefix `first` and with later lines indented to match."""
    return textwrap.fill(
        safe(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Indented columns, with those that hold only numbers set to the right.

    An empty `header` is left out.
    """
    body = [[safe(cell) for cell in row] for row in rows]
    lines = [[safe(cell) for cell in header]] * bool(header) + body
    for column in range(len(lines[0]) if lines else 0):
        width = max(_width(line[column]) for line in lines)
        is_numeric = all(_NUMBER.fullmatch(line[column]) for line in body)
        for line in lines:
            padding = " " * (width - _width(line[column]))
            line[column] = padding + line[column] if is_numeric else line[column] + padding
    return "\n".join(("  " + "   ".join(line)).rstrip() for line in lines)


def _width(text: str) -> int:
    """The terminal cells that the text fills."""
    return sum(
        1 + (unicodedata.east_asian_width(letter) in "WF") - bool(unicodedata.combining(letter))
        for letter in text
    )

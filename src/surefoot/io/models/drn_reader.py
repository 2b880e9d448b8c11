"""Reading DRN, Storm's explicit text format, as Storm's DirectEncodingParser defines it."""

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from surefoot.io.models.choices import NO_NAME
from surefoot.io.models.drn_writer import LAST_LINE, NOTE
from surefoot.io.models.explicit import UNNAMED, Explicit
from surefoot.io.models.packed import only_file
from surefoot.io.models.rows import check_counts
from surefoot.model.arrays import Floats
from surefoot.model.errors import SurefootError

_FOLLOWED_BY_VALUE = ("@parameters", "@reward_models", "@nr_states", "@nr_choices")
_VALUE_TYPES = ("double", "rational", "double-interval", "rational-interval")
_INTERVAL = re.compile(r"\[([^][,]*),([^][,]*)\]")
_DECIMAL_COMMA = re.compile(r"\d,\d")
_LABEL = re.compile(r'"([^"]+)"|([^\s"]+)')

Lines = Iterator[tuple[int, bytes]]


def read(path: Path) -> Explicit:
    """The model in a plain or compressed file."""
    with only_file(path) as file:
        lines = enumerate(file, 1)
        fields = _header(lines)
        body = _Body(fields)
        last = body.read(lines)
    # A cut can fall where the rest still adds up, as before a last branch of 1e-9.
    if NOTE in fields and last.strip() != LAST_LINE.encode():
        raise ValueError(f'it stops before its last line, "{LAST_LINE}"')
    return body.explicit()


def _header(lines: Lines) -> dict[str, str]:
    """Each "@" field, each "$" placeholder, and our note."""
    fields: dict[str, str] = {}
    awaited = None
    for number, raw in lines:
        line = raw.decode("utf-8-sig").rstrip("\r\n")
        if "\r" in line:
            raise SurefootError("its lines end in CR alone. Save it with LF or CRLF.")
        if awaited and not line.startswith("@"):
            fields[awaited], awaited = line, None
        elif (line := line.strip()) == "@model":
            _check_kind(fields)
            return fields
        elif line.startswith(("@", "$")):
            key, _, value = map(str.strip, line.partition(":"))
            fields[key], awaited = value, key if key in _FOLLOWED_BY_VALUE else None
        elif line.startswith(NOTE + "{"):
            fields[NOTE] = line.removeprefix(NOTE)
        elif line and not line.startswith("//"):
            raise ValueError(f'line {number}, "{line[:40]}", does not belong in a DRN header')
    raise ValueError('it stops before "@model"')


def _check_kind(fields: dict[str, str]) -> None:
    kind, values = fields["@type"], fields.get("@value_type", "double")
    if kind.upper() not in ("MDP", "DTMC"):
        raise SurefootError(f"it holds a {kind}. Surefoot reads an MDP or a DTMC.")
    if fields.get("@parameters", "").strip() or values.lower() not in _VALUE_TYPES:
        raise SurefootError("it has parameters. Export it with plain probabilities or intervals.")
    check_counts(int(fields["@nr_states"]), int(fields.get("@nr_choices", 0)))


class _Body:
    """The lines after "@model", gathered in packed arrays."""

    def __init__(self, fields: dict[str, str]) -> None:
        self.fields = fields
        self.n_named = len(fields.get("@reward_models", "").split())
        self.state_ptr, self.choice_ptr, self.target = array("q"), array("q"), array("q")
        self.probability, self.action = array("d"), array("q")
        self.low, self.has_interval = array("d"), array("q")
        self.action_names: dict[str, int] = {}
        self.labels: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self.rewards: dict[tuple[int, str], array[float]] = defaultdict(lambda: array("d"))

    def read(self, lines: Lines) -> bytes:
        """Take in every line, and return the last that is not blank."""
        add_target, add_probability = self.target.append, self.probability.append
        last, has_choice = b"", False
        for number, raw in lines:
            if not (line := raw.strip()):
                continue
            last = line
            try:
                if line[:1].isdigit() and has_choice:
                    target, _, value = line.partition(b":")
                    add_target(int(target))
                    try:
                        add_probability(float(value))
                    except ValueError:
                        add_probability(self._probability(value.decode()))
                elif line.startswith(b"action ") and self.state_ptr:
                    has_choice = True
                    self._choice(line[7:].decode())
                elif line.startswith(b"state "):
                    has_choice = False
                    self._state(line[6:].decode())
                elif not line.startswith(b"//"):
                    raise ValueError("expected a state, then its actions, then their transitions")
            except (ValueError, ArithmeticError) as error:
                shown = line[:60].decode(errors="replace")
                raise SurefootError(
                    f'line {number}, "{shown}": {error}. Correct it, or export the model again.'
                ) from None
        return last

    def _probability(self, text: str) -> float:
        """A number, or the high end of an interval, whose low end is set aside."""
        text = self.fields.get(text.strip(), text).strip()
        if not (interval := _INTERVAL.fullmatch(text)):
            return self._number(text)
        self.has_interval.append(len(self.probability))
        self.low.append(self._number(interval[1]))
        return self._number(interval[2])

    def _point(self, interval: re.Match[str]) -> str:
        """Storm writes the rewards of an interval model as intervals too."""
        if self._number(interval[1]) != self._number(interval[2]):
            raise ValueError("a reward is an interval, and only probabilities may be")
        return interval[1]

    def _lows(self) -> Floats | None:
        if not self.low and "interval" not in self.fields.get("@value_type", ""):
            return None
        low = np.array(self.probability)
        low[np.asarray(self.has_interval)] = self.low
        return low

    def _number(self, text: str) -> float:
        text = self.fields.get(text.strip(), text) if "$" in text else text
        try:
            return float(Fraction(text) if "/" in text else text)
        except (ValueError, ArithmeticError):
            raise ValueError(f'"{text.strip()[:40]}" is not a plain number') from None

    def _item(self, text: str, entity: str, index: int) -> tuple[str, str]:
        """Take the rewards of a state or a choice, and return what stands before and after them."""
        name, _, rest = text.strip().partition(" ")
        if (rest := rest.strip()).startswith("["):
            cells, bracket, rest = rest[1:].partition("]")
            while "[" in cells and bracket:
                if not _INTERVAL.search(cells + bracket):
                    raise ValueError("an interval is not [low, high]")
                rest = _INTERVAL.sub(self._point, cells + bracket) + rest
                cells, bracket, rest = rest.partition("]")
            if not bracket:
                raise ValueError('"]" is missing')
            if 0 < self.n_named <= cells.count(",") and _DECIMAL_COMMA.search(cells):
                raise ValueError("there are more rewards than structures; a decimal needs a point")
            for structure, cell in enumerate(cells.split(",") if cells.strip() else ()):
                column = self.rewards[structure, entity]
                if len(column) < index:
                    column.frombytes(bytes(8 * (index - len(column))))
                column.append(self._number(cell))
        return name, rest

    def _state(self, text: str) -> None:
        state = len(self.state_ptr)
        name, rest = self._item(text, "states", state)
        if name != str(state):
            raise ValueError(f"expected state {state}")
        self.state_ptr.append(len(self.action))
        for label in {"".join(match) for match in _LABEL.findall(rest)}:
            self.labels[label].append(state)

    def _choice(self, text: str) -> None:
        name, rest = self._item(text, "choices", len(self.action))
        if rest:
            raise ValueError("an action has one name, and then only its rewards in brackets")
        self.action.append(self.action_names.setdefault(name, len(self.action_names)))
        self.choice_ptr.append(len(self.target))

    def explicit(self) -> Explicit:
        """The model, if it has as many states and choices as the header says."""
        sizes = {"states": len(self.state_ptr), "choices": len(self.action)}
        for entity, size in sizes.items():
            if size != (declared := int(self.fields.get(f"@nr_{entity}", size))):
                raise ValueError(f"it declares {declared} {entity} and holds {size}")
        # An unnamed structure leaves an empty name between the spaces.
        names = re.split(r"[ \t]", self.fields.get("@reward_models", ""))
        rewards: dict[str, dict[str, Floats]] = defaultdict(dict)
        places: dict[str, int] = {}
        for (at, entity), column in self.rewards.items():
            name = names[at] if at < len(names) else ""
            name = name or (f"{UNNAMED}{at}" if "" in names[:at] or at >= len(names) else UNNAMED)
            if places.setdefault(name, at) != at:
                raise SurefootError(f'two reward structures are named "{name}". Rename one.')
            rewards[name][entity] = np.pad(column, (0, sizes[entity] - len(column)))
        return Explicit(
            np.append(self.state_ptr, sizes["choices"]).astype(np.int64),
            np.append(self.choice_ptr, len(self.target)).astype(np.int64),
            np.asarray(self.target),
            np.asarray(self.probability),
            np.asarray(self.action),
            ["" if name == NO_NAME else name for name in self.action_names],
            dict(rewards),
            {label: np.asarray(self.labels[label]) for label in sorted(self.labels)},
            json.loads(self.fields[NOTE]) if NOTE in self.fields else None,
            low=self._lows(),
        )

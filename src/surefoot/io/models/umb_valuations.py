"""The values of a UMB model's variables, as the labels of its states."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.io.models.umb_archive import Archive
from surefoot.model.labels import Labels

_FOLDER = "valuations/states"
_DEFAULT_BITS = {"bool": 1, "int": 64, "uint": 64, "double": 64, "string": 64}


def state_labels(archive: Archive, n_states: int) -> tuple[Labels | None, tuple[str, ...]]:
    """Each state's values and the variables' names, if they are plain and tell the states apart."""
    numbered = None, ("state",)
    described = (archive.index.get("valuations") or {}).get("states")
    if not described or len(described["classes"]) != 1:
        return numbered
    fields = described["classes"][0]["variables"]
    variables = [field for field in fields if "padding" not in field]
    if not variables or not all(map(_is_plain, variables)):
        return numbered
    offsets = np.cumsum([0, *map(_width, fields)]).tolist()
    packed = archive.array(f"{_FOLDER}/valuations.bin", "u1", n_states * offsets[-1] // 8)
    rows = packed.reshape(n_states, -1)
    strings = archive.strings(_FOLDER, described["#strings"]) if described.get("#strings") else []
    columns = [
        _values(_field(rows, offset, _width(field)), field, strings)
        for field, offset in zip(fields, offsets, strict=False)
        if "padding" not in field
    ]
    labels = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    if len(set(labels)) < n_states:
        return numbered
    return Labels(labels), tuple(str(variable["name"]) for variable in variables)


def _is_plain(variable: dict[str, Any]) -> bool:
    is_known = variable["type"]["type"] in _DEFAULT_BITS
    return is_known and not variable.get("is-optional") and _width(variable) <= 64


def _width(field: dict[str, Any]) -> int:
    if "padding" in field:
        return field["padding"]
    return field["type"].get("size", _DEFAULT_BITS[field["type"]["type"]])


def _field(rows: NDArray[np.uint8], offset: int, width: int) -> NDArray[np.uint64]:
    """The bits `offset:offset + width` of each row, least significant first."""
    value = np.zeros(len(rows), dtype=np.uint64)
    for place, bit in enumerate(range(offset, offset + width)):
        value |= (rows[:, bit // 8] >> bit % 8 & 1).astype(np.uint64) << place
    return value


def _values(bits: NDArray[Any], variable: dict[str, Any], strings: list[str]) -> list[Any]:
    kind, spare, offset = variable["type"]["type"], 64 - _width(variable), variable.get("offset", 0)
    if kind == "bool":
        return (bits != 0).tolist()
    if kind == "double":
        return bits.view(np.float64).tolist()
    if kind == "string":
        return [strings[at] for at in bits.tolist()]
    if kind == "int":
        bits = (bits << spare).view(np.int64) >> spare
    return [value + offset for value in bits.tolist()]

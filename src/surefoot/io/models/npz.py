"""Surefoot's binary model file: a JSON header and NumPy arrays in a zip, with no pickle."""

import json
import zlib
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from surefoot.io.models.header import Header
from surefoot.io.models.packed import check_unpacked
from surefoot.io.models.rows import assemble, check_counts
from surefoot.model.errors import SurefootError
from surefoot.model.mdp import MDP
from surefoot.model.outcomes import Outcomes

_HEADER = "surefoot.json"
_TYPES = {
    "state_ptr": "<i4",
    "pair_action": "<i4",
    "outcome_ptr": "<i8",
    "next_state": "<i4",
    "probability": "<f8",
    "reward": "<f8",
    "start": "<f8",
}
_SAMPLE_ENTRIES = 1 << 14


def write(mdp: MDP, path: Path) -> None:
    """Save the model exactly. Rewards are saved per pair, unless they differ within one."""
    outcomes = mdp.outcomes
    is_by_pair = mdp.detail is None or (outcomes.reward == mdp.rewards[outcomes.pair]).all()
    reward = mdp.rewards if is_by_pair else outcomes.reward
    arrays: dict[str, NDArray[Any]] = {
        "state_ptr": mdp.layout.state_ptr,
        "pair_action": mdp.layout.pair_action,
        "outcome_ptr": outcomes.ptr,
        "next_state": outcomes.next_state,
        "probability": outcomes.weight,
        "reward": 0.0 - reward if mdp.minimise else reward,
        "start": mdp.start,
    }
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_HEADER, "w") as member:
            member.write(json.dumps(Header.of(mdp).to_json(), default=str).encode())
        for name, values in arrays.items():
            archive.compression = ZIP_DEFLATED if _shrinks(values) else ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(
                    member, np.asarray(values, _TYPES[name]), (1, 0), allow_pickle=False
                )


def _shrinks(values: NDArray[Any]) -> bool:
    """Compressing arbitrary floats would take ten times as long as writing them, for nothing."""
    sample = values[len(values) // 2 :][:_SAMPLE_ENTRIES].tobytes()
    return len(zlib.compress(sample, 1)) < 0.6 * len(sample)


def read(path: Path) -> MDP:
    """The model in the file. Each member's checksum is verified as it is read."""
    with ZipFile(path) as archive:
        if _HEADER not in archive.namelist():
            raise SurefootError(
                "write_model did not save this file. "
                "Load its arrays with numpy.load, and pass them to MDP.from_arrays."
            )
        check_unpacked(sum(member.file_size for member in archive.infolist()), path)
        header = Header.from_json(json.loads(archive.read(_HEADER)))
        arrays = {name: _array(archive, name) for name in _TYPES}
    check_counts(len(header.states), len(arrays["pair_action"]), len(arrays["probability"]))
    reward = 0.0 - arrays["reward"] if header.minimise else arrays["reward"]
    outcomes = Outcomes(arrays["outcome_ptr"], arrays["next_state"], reward, arrays["probability"])
    return assemble(header, arrays["state_ptr"], arrays["pair_action"], outcomes, arrays["start"])


def _array(archive: ZipFile, name: str) -> NDArray[Any]:
    if f"{name}.npy" not in archive.namelist():
        raise KeyError(name)
    entry = archive.getinfo(f"{name}.npy")
    with archive.open(entry) as member:
        npy.read_magic(member)
        shape, _, kind = npy.read_array_header_1_0(member)
        # NumPy allocates whatever the array's own header asks for.
        if kind != _TYPES[name] or shape != ((entry.file_size - member.tell()) / kind.itemsize,):
            raise ValueError(f"{name} has the wrong type or size")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)

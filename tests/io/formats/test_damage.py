import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pytest

import surefoot as sf
from surefoot.io.models import packed
from tests.io.formats.cases import MACHINE, described


def written(mdp, path):
    sf.write_model(mdp, path)
    return path.read_bytes()


@pytest.mark.parametrize("kind", ["npz", "umb", "drn", "drn.gz", "drn.xz"])
def test_a_file_cut_anywhere_is_refused(machine, saved, tmp_path, kind):
    content = written(machine, tmp_path / f"whole.{kind}").removesuffix(b"\n")
    for size in range(0, len(content), 3):
        with pytest.raises(sf.SurefootError, match=f"cut.{kind}"):
            sf.read_model(saved(content[:size], f"cut.{kind}"))


@pytest.mark.parametrize("kind", ["npz", "umb", "drn.gz", "drn.xz"])
def test_a_flipped_bit_is_refused_or_changes_nothing(machine, saved, tmp_path, kind):
    content = written(machine, tmp_path / f"whole.{kind}")
    expected, refused = described(sf.read_model(tmp_path / f"whole.{kind}")), 0
    for at in range(0, len(content), 3):
        flipped = bytearray(content)
        flipped[at] ^= 1 << at % 8
        try:
            assert described(sf.read_model(saved(bytes(flipped), f"bad.{kind}"))) == expected
        except sf.SurefootError:
            refused += 1
    assert refused > len(content) / 6


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_a_cut_file_with_no_tar_is_refused(machine, saved, tmp_path, compress):
    content = compress(written(machine, tmp_path / "whole.drn"))
    with pytest.raises(sf.SurefootError, match="damaged"):
        sf.read_model(saved(content[:-4], "cut.drn.gz"))


@pytest.mark.parametrize("kind", ["parquet", "csv.gz", "jsonl"])
def test_a_cut_table_is_refused(machine, saved, tmp_path, kind):
    content = written(machine, tmp_path / f"whole.{kind}")
    with pytest.raises(sf.SurefootError, match=f"cut.{kind}"):
        sf.read_model(saved(content[:-20], f"cut.{kind}"))


@pytest.mark.parametrize("kind", ["npz", "umb", "drn"])
def test_a_table_under_another_name_is_refused(saved, kind):
    with pytest.raises(sf.SurefootError, match="is not what its name says"):
        sf.read_model(saved(MACHINE, f"model.{kind}"))


def repacked(content, name, replacement):
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for member in old.namelist():
            new.writestr(member, replacement if member == name else old.read(member))
    return buffer.getvalue()


def npy(values, kind):
    buffer = io.BytesIO()
    np.save(buffer, np.array(values, dtype=kind))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "replacement", "message"),
    [
        ("surefoot.json", json.dumps({"version": 3}), "format version 3.*Upgrade"),
        ("probability.npy", npy([0.5] * 5, "<f8"), 'action "repair": the probabilities sum to 0.5'),
        ("next_state.npy", npy([0, 1, -1, 1, 2], "<i4"), "refers to state 2"),
        ("pair_action.npy", npy([0, 1, 1], "<i4"), "repeated or out of order"),
        ("outcome_ptr.npy", npy([0, 6, 4, 5], "<i8"), "does not rise"),
        ("reward.npy", npy([1, 2], "<f8"), "differ in number"),
        ("reward.npy", npy([1, 2, 3], object), "wrong type or size"),
        ("start.npy", npy([1, 0], "<f8").replace(b"(2,)", b"(9,)"), "wrong type or size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_binary_file_is_checked_like_any_input(
    machine, saved, tmp_path, name, replacement, message
):
    content = repacked(written(machine, tmp_path / "whole.npz"), name, replacement)
    with pytest.raises(sf.SurefootError, match=message):
        sf.read_model(saved(content, "bad.npz"))


def test_other_numpy_files_are_pointed_to_from_arrays(tmp_path):
    np.savez(tmp_path / "arrays.npz", P=np.ones((1, 1, 1)))
    with pytest.raises(sf.SurefootError, match="from_arrays"):
        sf.read_model(tmp_path / "arrays.npz")


def test_unpacking_stops_at_the_limit(machine, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "FREE_BYTES", 100_000)
    padding = bytes(5_000_000)
    whole = gzip.decompress(written(machine, tmp_path / "whole.umb"))
    for name, content in {
        "a.npz": repacked(written(machine, tmp_path / "whole.npz"), "start.npy", padding),
        "a.umb": lzma.compress(whole + padding, preset=1),
        "a.drn.gz": gzip.compress(padding),
        "b.drn.gz": gzip.compress(b"/" * len(padding)),
    }.items():
        with pytest.raises(sf.SurefootError, match="unpacks to more than 500 times its size"):
            sf.read_model(saved(content, name))

"""DRN and UMB files made by hand from the formats' definitions. These need no Storm."""

import gzip
import io
import json
import lzma
import struct
import tarfile
from pathlib import Path

import pytest

import surefoot as sf
from tests.io.formats.cases import described

DRN = """\
// A remark
@type: MDP
@value_type: rational
@parameters

@placeholders
$third : 1/3
@reward_models
time fuel
@nr_states
3
@nr_choices
4
@model
state 0 [1, 0] init
	action walk [0, 0]
		0 : 2/3
		1 : $third
	action drive [1/2, 4]
		1 : 0.5
		2 : 5e-1
state 1 [1, 9] "at home"
	action __NOLABEL__
		1 : 1
state 2 [1, 0] lost
	action __NOLABEL__ [0, 1]
		0 : 1
"""


def values(mdp):
    return sf.solve(mdp, sf.Total(), tol=1e-9).values


@pytest.mark.parametrize(
    "text", [DRN, "\ufeff" + DRN.replace("\n", "\r\n"), DRN.expandtabs().strip()]
)
def test_drn(saved, text):
    path = saved(text, "trip.drn")
    mdp = sf.read_model(path, cost="time", terminal="at home")
    assert values(mdp) == pytest.approx([3, 0, 4])
    assert (list(mdp.start), mdp.names.reward) == ([1, 0, 0], "time")
    assert values(sf.read_model(path, reward="fuel", terminal="at home")) == pytest.approx(
        [9, 0, 10]
    )


def tar(contents):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in contents.items():
            entry = tarfile.TarInfo(f"./{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["trip.drn", "trip.DRN.GZ"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, lzma.compress])
def test_drn_in_any_packing(saved, name, compress):
    text = DRN.encode()
    for content in (text, tar({"a/._trip.drn": b"\0\5", "a/trip.drn": text})):
        mdp = sf.read_model(saved(compress(content), name), cost="time", terminal="at home")
        assert values(mdp) == pytest.approx([3, 0, 4])


@pytest.mark.parametrize("packing", ["gz", "xz"])
def test_drn_as_storms_own_archive_writer_packed_it(packing):
    path = Path(__file__).with_name("fixtures") / f"storm-trip.drn.{packing}"
    assert values(sf.read_model(path, cost="time", terminal="at home")) == pytest.approx([3, 0, 4])


def test_an_archive_of_several_models_is_refused(saved):
    content = gzip.compress(tar({"a.drn": DRN.encode(), "b.drn": DRN.encode()}))
    with pytest.raises(sf.SurefootError, match=r"holds b\.drn beside a\.drn"):
        sf.read_model(saved(content, "both.drn.gz"))


def test_a_label_as_the_reward_gives_the_chance_of_reaching_it(saved):
    mdp = sf.read_model(saved(DRN, "trip.drn"), reward="lost", terminal="lost")
    assert values(mdp) == pytest.approx([0.5, 0, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, 'several reward structures. Choose one .* are "time", "fuel"'),
        ({"cost": "tiem"}, 'Did you mean "time"'),
        ({"cost": "time", "terminal": "home"}, 'no label "home". Did you mean "at home"'),
        ({"cost": "time", "reward": "fuel"}, "only one"),
    ],
)
def test_the_choice_of_rewards_is_never_guessed(saved, arguments, message):
    with pytest.raises(sf.SurefootError, match=message):
        sf.solve(sf.read_model(saved(DRN, "trip.drn"), **arguments), sf.Total())


def test_a_file_without_rewards_has_none_to_solve_for_or_to_sample(saved):
    mdp = sf.read_model(saved(umb(index={"annotations": {}}), "chain.umb"))
    with pytest.raises(sf.SurefootError, match="there are no rewards"):
        sf.solve(mdp, sf.Average())
    with pytest.raises(sf.SurefootError, match="there are no rewards"):
        sf.Simulator.from_mdp(mdp)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2/3", "0.6", 'trip.drn: At state 0, action "walk": the probabilities sum to 0.93'),
        ("2/3", "-2/3", "not a probability"),
        ("2/3", "2/0", 'line 17, "0 : 2/0"'),
        ("2/3", "p", '"p" is not a plain number'),
        ("2 : 5e-1", "3 : 5e-1", "refers to state 3, but has only 3"),
        ("2 : 5e-1", "99999999999999999999 : 1", "line 21"),
        ("state 2", "state 3", "expected state 2"),
        ("\taction walk [0, 0]\n", "", "line 16"),
        ("[1/2, 4]", "[nan, 4]", "not a finite number"),
        ("[1/2, 4]", "[1/2, 4", '"]" is missing'),
        ("@nr_choices\n4", "@nr_choices\n5", "declares 5 choices and holds 4"),
        ("@nr_states\n3", "@nr_states\n3000000000", "more than the limit"),
        ("time fuel", "time time", 'two reward structures are named "time"'),
        ("[1/2, 4]", "[0,5, 4]", "line 19.*a decimal needs a point"),
        ("\n", "\r", "end in CR alone"),
        ("MDP", "CTMC", "holds a CTMC"),
        ("MDP", "POMDP", "holds a POMDP"),
        ("@parameters\n", "@parameters\np q", "it has parameters"),
        ("rational", "parametric", "it has parameters"),
    ],
)
def test_faulty_drn(saved, old, new, message):
    with pytest.raises(sf.SurefootError, match=message):
        sf.read_model(saved(DRN.replace(old, new), "trip.drn"), cost="time")


def test_labels_are_not_put_on_a_model_that_was_edited(machine, saved, tmp_path):
    sf.write_model(machine, tmp_path / "machine.drn")
    edited = (tmp_path / "machine.drn").read_text().replace("action repair", "action mend")
    with pytest.raises(sf.SurefootError, match="changed after Surefoot saved"):
        sf.read_model(saved(edited, "edited.drn"))
    assert "mend" in sf.read_model(saved(edited.partition("\n")[2], "edited.drn")).actions


def umb(system=None, members=None, index=None):
    """A chain of two states, with the members that have defaults left out."""
    variables = [
        {"name": "level", "type": {"type": "int", "size": 5}, "offset": 1},
        {"padding": 3},
        {"name": "sky", "type": {"type": "string"}},
    ]
    fields = {
        "format-version": 1,
        "format-revision": 0,
        "transition-system": {
            "time": "discrete",
            "#players": 0,
            "#states": 2,
            "#initial-states": 1,
            "#choices": 2,
            "#choice-actions": 0,
            "#branches": 3,
            "#branch-actions": 0,
            "#observations": 0,
            "branch-probability-type": {"type": "rational"},
            **(system or {}),
        },
        "annotations": {
            "rewards": {"r": {"applies-to": ["states", "branches"], "type": {"type": "double"}}}
        },
        "valuations": {"states": {"#strings": 2, "classes": [{"variables": variables}]}},
        **(index or {}),
    }
    contents = {
        "index.json": json.dumps(fields).encode(),
        "state-is-initial.bin": struct.pack("<Q", 0b10),
        "choice-to-branches.bin": struct.pack("<3Q", 0, 2, 3),
        "branch-to-target.bin": struct.pack("<3Q", 1, 1, 0),
        "branch-to-probability.bin": struct.pack("<6Q", 1, 4, 3, 4, 1, 1),
        "annotations/rewards/r/states/values.bin": struct.pack("<2d", 10, 20),
        "annotations/rewards/r/branches/values.bin": struct.pack("<3d", 1, 2, 3),
        "valuations/states/valuations.bin": struct.pack("<BQBQ", 0b11101, 1, 0b00011, 0),
        "valuations/states/string-mapping.bin": struct.pack("<3Q", 0, 3, 8),
        "valuations/states/strings.bin": b"sunstorm",
        **(members or {}),
    }
    return tar(contents)


def test_umb_with_fractions_branch_rewards_and_variables(saved):
    low, high = (-2, "storm"), (4, "sun")
    outcomes, start, _, names = described(sf.read_model(saved(umb(), "chain.umb")))
    assert outcomes == {(low, 0, high, 11): 0.25, (low, 0, high, 12): 0.75, (high, 0, low, 23): 1}
    assert (start, names.state) == ({low: 0, high: 1}, ("level", "sky"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"system": {"time": "stochastic"}}, "continuous time"),
        ({"system": {"#players": 2}}, "a game"),
        ({"system": {"#observations": 2}}, "partially observable"),
        ({"system": {"branch-probability-type": {"type": "double-interval"}}}, "double-interval"),
        ({"system": {"#states": 10**12}}, "more than the limit"),
        ({"system": {"#branches": 10**9}}, "should have"),
        ({"system": {"#states": "two"}}, "damaged"),
        ({"index": {"format-version": 2}}, "UMB version 2"),
        ({"members": {"index.json": b"[]"}}, "damaged"),
        ({"members": {"branch-to-target.bin": struct.pack("<3q", 1, -1, 0)}}, "state -1"),
        ({"members": {"choice-to-branches.bin": struct.pack("<3Q", 0, 4, 3)}}, "does not rise"),
        ({"members": {"branch-to-probability.bin": struct.pack("<6Q", *[1, 4] * 3)}}, "sum to 0.5"),
        ({"members": {"branch-to-probability.bin": struct.pack("<6Q", *[1, 0] * 3)}}, "damaged"),
    ],
)
def test_faulty_umb(saved, changes, message):
    with pytest.raises(sf.SurefootError, match=f"chain.umb.*{message}"):
        sf.read_model(saved(umb(**changes), "chain.umb"))


def test_a_name_that_is_both_a_label_and_a_reward_structure_must_be_told_apart(saved):
    flag = {"applies-to": ["states"], "type": {"type": "bool"}, "alias": "lost"}
    money = {"applies-to": ["states"], "type": {"type": "double"}, "alias": "lost"}
    chain = umb(
        index={"annotations": {"aps": {"a": flag}, "rewards": {"r": money}}},
        members={"annotations/aps/a/states/values.bin": struct.pack("<Q", 0b01)},
    )
    for path, by_structure, by_label in (
        (saved(DRN.replace("fuel", "lost"), "trip.drn"), [4, 0, 9, 0], [0, 0, 0, 1]),
        (saved(chain, "chain.umb"), [0, 20], [1, 0]),
    ):
        with pytest.raises(sf.SurefootError, match='"lost" is both a reward structure and a label'):
            sf.read_model(path, cost="lost")
        for name, rewards in (("structure:lost", by_structure), ("label:lost", by_label)):
            mdp = sf.read_model(path, reward=name, terminal="lost")
            assert (list(mdp.rewards), mdp.names.reward) == (rewards, "lost")


@pytest.mark.parametrize("kind", ["drn", "umb", "npz", "csv"])
def test_a_label_named_like_the_cost_is_saved_beside_it(machine, tmp_path, kind):
    sf.write_model(machine.with_labels({"cost": ["worn"]}), tmp_path / f"machine.{kind}")
    again = sf.read_model(tmp_path / f"machine.{kind}")
    assert list(again.labels["cost"]) == [False, True]
    assert again.rewards == pytest.approx(machine.rewards)

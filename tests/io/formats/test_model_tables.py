import pandas as pd
import polars as pl
import pytest

import surefoot as sf
from surefoot.io.models import is_model
from tests.io.formats.cases import MACHINE, MACHINE_VALUES, described

HEADER, *ROWS = MACHINE.splitlines()


def test_a_table_solves_to_the_values_worked_out_by_hand(machine):
    solution = sf.solve(machine, sf.Discounted(0.5), tol=1e-10)
    assert solution.values == pytest.approx(MACHINE_VALUES)
    assert solution.value == pytest.approx(MACHINE_VALUES[0])
    assert solution.policy.to_dict() == {"good": "run", "worn": "repair"}


@pytest.mark.parametrize(
    "text",
    [
        MACHINE.replace(",", ";").replace(".", ","),
        "\ufeff" + MACHINE.replace("\n", "\r\n"),
        "The machine\n\n" + MACHINE.replace("\nworn", "\n,,,,,,\n\nworn"),
        "\n".join([" State ,ACTION,Next state,Probability,Cost,Terminal,Start", *ROWS]),
        "\n".join([HEADER, *reversed(ROWS)]),
        MACHINE.replace("0.75", "75%").replace("0.25", "25%"),
        MACHINE.replace(",0,\n", ",no,\n").replace(",1,\n", ",YES,\n"),
        MACHINE.replace("run,,", "run,scrapped,"),
        MACHINE + "good,run,worn,0,99,0,\n",
    ],
)
def test_tables_as_people_save_them(saved, machine, text):
    assert described(sf.read_model(saved(text))) == described(machine)


def test_frames_and_workbooks(saved, machine, tmp_path):
    frame = pd.read_csv(saved(MACHINE))
    frame.to_excel(tmp_path / "model.xlsx", index=False, startrow=2, startcol=1)
    for source in (frame, pl.read_csv(saved(MACHINE)), tmp_path / "model.xlsx"):
        assert described(sf.read_model(source)) == described(machine)


def test_columns_can_be_named(saved, machine):
    path = saved(MACHINE.replace("cost,terminal", "euros,scrapped"))
    mdp = sf.read_model(path, cost="euros", terminal="scrapped")
    assert described(mdp)[:3] == described(machine)[:3]
    assert mdp.names.reward == "euros"


@pytest.mark.filterwarnings("ignore:.*kept apart")
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.75", "0.7", 'row 2, state "good", action "run": the probabilities sum to 0.95, not 1'),
        ("0.75", "-0.75", 'row 2, column "probability": -0.75 is not a probability'),
        ("0.75", "", 'row 2, column "probability": the cell is empty'),
        (",30,", ",lots,", 'row 5, column "cost": "lots" is not a number'),
        (",30,", ",inf,", 'row 5, column "cost"'),
        ("repair,good", "repair,Good", '"Good" has no rows of its own. Did you mean "good"'),
        ("repair,good", "repair,", 'row 6, column "next_state": the state is missing'),
        ("probability", "prob.", 'no column "probability"'),
        ("cost", "price", 'no column "reward"'),
        ("terminal", "reward", "more than one reward or cost column"),
        ("0,0,1\n", "0,0,0.5\n", 'column "start": the probabilities sum to 0.5'),
        ("10,0,\n", "10,0,\nTotal,,,3,45.5,,\n", 'row 7, column "next_state"'),
        ("10,0,\n", f"10,0,\n{ROWS[-1]}\n", "sum to 2, not 1"),
    ],
)
def test_a_faulty_table_is_refused_with_its_place(saved, old, new, message):
    with pytest.raises(sf.SurefootError, match=message):
        sf.read_model(saved(MACHINE.replace(old, new)))


def test_a_model_is_told_from_a_log_with_propensities(saved):
    log = "episode,state,action,next_state,probability,reward\n1,a,b,a,0.5,1\n"
    assert not is_model(str(saved(log)))
    assert not is_model("absent.csv")
    assert all(map(is_model, [str(saved(MACHINE)), "a.UMB", "a.drn.gz", "a.npz", "Taxi-v4"]))


@pytest.mark.parametrize("name", ["model.xyz", "model.npz.gz", "absent/model.npz"])
def test_a_refused_write_leaves_nothing(machine, tmp_path, name):
    with pytest.raises(sf.SurefootError, match=name):
        sf.write_model(machine, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_named_sets_of_states_are_kept(machine, tmp_path, kind):
    sets = {"At risk": ["worn"], "=none": [], "at_risk": ["good"]}
    with pytest.warns(UserWarning, match='"at_risk" is left out'):
        sf.write_model(machine.with_labels(sets), tmp_path / f"model.{kind}")
    labels = sf.read_model(tmp_path / f"model.{kind}").labels
    assert {name: list(mask) for name, mask in labels.items()} == {
        "At risk": [False, True],
        "=none": [False, False],
    }


def test_a_label_may_stand_in_one_row_of_its_state(saved):
    frame = pd.read_csv(saved(MACHINE))
    frame["old (label)"] = [None, None, "yes", None, None]
    assert list(sf.read_model(frame).labels["old"]) == [False, True]
    frame.loc[4, "old (label)"] = "no"
    with pytest.raises(sf.SurefootError, match="another row gives this state the label"):
        sf.read_model(frame)


def test_a_column_of_endings_under_another_name_draws_a_warning(saved):
    path = saved(MACHINE.replace("terminal", "Done").replace("run,,", "run,good,"))
    with pytest.warns(UserWarning, match="no episode ends.*--terminal Done"):
        assert not sf.read_model(path).ending.any()


@pytest.mark.filterwarnings("ignore:.*is ignored")
def test_an_unused_column_never_causes_a_refusal(saved, machine):
    others = pd.DataFrame([[pd.Period("2024-01"), {1: 2}]] * 5, columns=["duration"] * 2)
    frame = pd.read_csv(saved(MACHINE))
    for source in (pd.concat([frame, others], axis=1), frame.assign(n="n" * 140_000).to_dict()):
        assert described(sf.read_model(source)) == described(machine)


@pytest.mark.parametrize("column", ["next_state", "terminal", "start"])
@pytest.mark.parametrize(("cell", "message"), [("#N/A", "error"), ("=1+0", "no saved value")])
def test_an_unread_cell_is_named_where_a_blank_would_pass(saved, tmp_path, column, cell, message):
    frame = pd.read_csv(saved(MACHINE)).astype(object)
    frame.loc[3, column] = cell
    frame.to_excel(tmp_path / "model.xlsx", index=False, engine="openpyxl")
    with pytest.raises(sf.SurefootError, match=f'row 5, column "{column}".*{message}'):
        sf.read_model(tmp_path / "model.xlsx")

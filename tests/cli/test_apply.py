import pandas as pd
import pytest
from click.testing import CliRunner

import surefoot as sf
from surefoot.cli.main import main
from tests.model.policies import binned_policy

BUSES = "Our fleet\n\nbus;Mileage;dose;remark\n007;7300,5;9;=1+1\n;;;\n8;900;1;\n9;12000;1;NA\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sf.write_policy(binned_policy(), "policy.csv")
    (tmp_path / "buses.csv").write_text(BUSES)


def run(*words):
    return CliRunner().invoke(main, ["apply", *words], catch_exceptions=False)


def test_each_row_keeps_its_cells_and_gets_its_action_or_a_mark(tmp_path):
    result = run("policy.csv", "buses.csv", "--out", "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "bus,Mileage,dose,remark,policy_offer,policy_covers",
        '007,"7300,5",9,\'=1+1,as usual,yes',
        "8,900,1,,1,yes",
        "9,12000,1,NA,,no",
    ]
    assert "(not covered)" in result.stdout
    assert 'buses.csv, row 7, where Mileage is "12000"' in " ".join(result.stderr.split())


def test_numbers_stay_numbers_and_draws_come_with_their_chances():
    sf.write_policy([{1: "a"}, {1: {"a": 0.25, "b": 0.75}}], "random.csv")
    frame = pd.DataFrame({"state": 1, "day": [0, 1] * 20, "price": [0.5, None] * 20})
    frame.to_parquet("rows.parquet")
    run("random.csv", "rows.parquet", "--step", "day", "--seed", "0", "--out", "out.parquet")
    saved = pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(saved[list(frame)], frame)
    drawn = set(zip(saved.day, saved.policy_action, saved.policy_probability, strict=True))
    assert drawn == {(0, "a", 1), (1, "a", 0.25), (1, "b", 0.75)}


def test_sql():
    assert run("policy.csv", "--sql").stdout == binned_policy().to_sql() + "\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["buses.csv", "--out", "buses.csv"], "would overwrite"),
        (["buses.csv", "--out", "policy.csv"], "would overwrite"),
        (["policy.csv"], 'has no column "mileage"'),
        (["buses.csv", "--step", "remark"], "is not a number"),
        ([], "Name the table"),
    ],
)
def test_mistakes(words, message):
    result = run("policy.csv", *words)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_workbooks_unread_cells_are_copied_or_named(tmp_path):
    rows = pd.DataFrame({"mileage": 900, "dose": 1, "bus": ["#N/A", "x"], "fee": ["=1+1", 2]})
    rows.to_excel("buses.xlsx", index=False, engine="openpyxl")
    result = run("policy.csv", "buses.xlsx", "--out", "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "900,1,#N/A,,1,yes"
    assert "Formulas in fee have no saved value" in result.stderr

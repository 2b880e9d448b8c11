"""Goals, horizons, durations, limits and intervals on the command line, against sums by hand."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from surefoot.cli.main import main

FILES = {
    "trip.csv": """state,action,next_state,probability,cost,hours,fuel
out,safe,home,1,3,4,2
out,risky,home,0.5,1,1,0
out,risky,lost,0.5,1,1,0
home,stay,home,1,0,1,0
lost,stay,lost,1,1,2,0
""",
    "vague.csv": """state,action,next_state,low,high,reward
out,go,home,0.25,0.75,1
out,go,lost,0.25,0.5,0
home,stay,home,1,1,0
lost,stay,lost,1,1,0
""",
    "risky.csv": "state,action\nout,risky\n",
    "wait.csv": "state,action\nout,safe\nhome,stay\nlost,stay\n",
    "rules.py": """
import surefoot as sf
def step(count, action, coin):
    return min(count + coin, 2), 0
model = sf.MDP.from_rules(step, ["toss"], {0: 0.5, 1: 0.5}, start=0)
def is_full(count):
    return count == 2
def tosses(count, action):
    return 1
""",
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in FILES.items():
        Path(name).write_text(text)


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


TRIP = "solve trip.csv --start out"


@pytest.mark.parametrize(
    ("line", "value", "words"),
    [
        (f"{TRIP} --until home", 3, "until reaching home"),
        (f"{TRIP} --reach home --avoid lost --least", 0.5, "with a chance of 0.5"),
        (f"{TRIP} --horizon 1 --discount 0.5 --final home=-2 --final lost=8", 2, "final values"),
        ("solve trip.csv --start lost --average --durations hours", 0.5, "per unit of time"),
        (f"{TRIP} --discount 0.9 --subject-to fuel=1", 4.25, "shadow price 1.25"),
        ("evaluate wait.csv trip.csv --start lost --average --durations hours", 0.5, "0.5"),
        ("solve vague.csv --start out --discount 0.5", 0.5, "in the worst case"),
        ("solve vague.csv --start out --reach lost --horizon 3", 0.25, "within 3 steps"),
        ("solve rules.py:model --reach rules.py:is_full --horizon 3", 0.5, "chance"),
        ("solve rules.py:model --horizon 2 --subject-to rules.py:tosses=5", 0, "at most 5"),
        ("solve trip.csv --start lost --until home", "Infinity", "may be missed"),
    ],
)
def test_text_json_and_report_agree_with_the_sum_by_hand(line, value, words):
    printed = run(f"{line} --json --report page.html").stdout
    assert json.loads(printed)["value"] == pytest.approx(value)
    assert " at 0x" not in printed
    assert words in Path("page.html").read_text()
    assert words in " ".join(run(line).stdout.split())


def test_json_has_each_limit():
    limit = json.loads(run(f"{TRIP} --discount 0.9 --subject-to fuel=1 --json").stdout)["limits"]
    assert limit["fuel"] == pytest.approx(
        {"most": 1, "used": 1, "shadow_price": 1.25, "error_bound": 0}, abs=1e-8
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{TRIP} --total --avoid lost", "go with --reach"),
        (f"{TRIP} --total --final home=1", "goes with --horizon"),
        (f"{TRIP} --reach home --discount 0.9", "exactly one of"),
        (f"{TRIP} --reach hom", 'Did you mean "home"?'),
        (f"{TRIP} --total", "use UntilGoal (--until)"),
        (f"{TRIP} --average --subject-to fuel", "SIGNAL=MOST"),
        (f"{TRIP} --discount 0.9 --subject-to fuel=-1", "the least that can be reached is 0"),
        ("solve vague.csv --average", "Use Discounted"),
        ("plan trip.csv --reach home --budget 100", "needs a known model"),
        ("evaluate risky.csv vague.csv --discount 0.5", "probabilities are intervals"),
        ("convert trip.csv ./trip.csv", "would overwrite"),
    ],
)
def test_refusals(line, message):
    assert message in " ".join(run(line, status=2).stderr.split())

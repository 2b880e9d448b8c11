import pandas as pd
import pytest

import surefoot as sf
from surefoot.io.policies import read_allowed

RULE = {0: "keep", 5000: "keep", 10000: "replace"}


@pytest.mark.parametrize(
    "text",
    [
        "state,action\n0,keep\n5000,keep\n10000,replace\n",
        "mileage;decision\r\n0;keep\r\n5000; keep \r\n;\r\n10000;replace",
        "Our policy\n\n Action ,State,remark\nkeep,0,\nreplace,10000,dear\nkeep,5000,\n",
        "state,action,probability\n0,keep,100%\n0,replace,0\n5000,keep,1\n10000,replace,1.0\n",
        "mileage,action,remark\n0,keep,new\n5000,keep,fine\n10000,replace,dear\n",
        "state,action\n0.0,keep\n5000.0,keep\n10000.0,replace\n",
    ],
)
def test_policies_as_people_write_them(saved, text):
    assert sf.read_policy(saved(text)).to_dict() == RULE


def test_frames_and_workbooks(tmp_path):
    frame = pd.DataFrame(RULE.items(), columns=["state", "action"])
    frame.to_excel(tmp_path / "policy.xlsx", index=False)
    assert sf.read_policy(frame).to_dict() == RULE
    assert sf.read_policy(tmp_path / "policy.xlsx").to_dict() == RULE


def test_a_saved_policy_keeps_its_value(machine, tmp_path):
    solution = sf.solve(machine, sf.FiniteHorizon(5))
    sf.write_policy(solution.policy, tmp_path / "policy.csv")
    result = sf.evaluate(sf.read_policy(tmp_path / "policy.csv"), machine, sf.FiniteHorizon(5))
    assert result.value == pytest.approx(solution.value)


def test_numbers_among_words_come_back_as_text_that_still_finds_them(tmp_path):
    sf.write_policy({0: "order", 1: "wait", "closed": "wait"}, tmp_path / "policy.csv")
    policy = sf.read_policy(tmp_path / "policy.csv")
    assert (list(policy.states), policy(0)) == (["0", "1", "closed"], "order")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,action\na,x\nb,y\na,y\n", 'row 4: the state "a" is also in row 2'),
        ("state,action\na,x\nb,\n", 'row 3, column "action": the action is missing'),
        ("state,action,probability\na,x,0.5\na,y,0.4\n", 'state "a": the probabilities sum to 0.9'),
        ("state,action,probability\na,x,50\na,y,50\n", "50 is not a probability"),
        ("step,state,action\n1,a,x\n2,a,y\n", 'no row for the state "a" at step 0'),
        ("step,state,action\n0,a,x\n0,b,x\n1,a,y\n", 'no row for the state "b" at step 1'),
        ("step,state,action\n0.5,a,x\n", "0.5 is not a step"),
        ("step,state,action\n1e12,a,x\n", "is not a step"),
        ("state,choice,value\na,x,1\n", 'no column "action"'),
        ("mileage,decision,remark\n0,keep,new\n", 'no column "action"'),
        ("0,keep\n5000,replace\n", "no header row"),
        ("good,run\nworn,run\n", "no header row"),
        ("state,action\n", "no rows"),
        ("", "is empty"),
    ],
)
def test_a_faulty_policy_is_refused(saved, text, message):
    with pytest.raises(sf.SurefootError, match=message):
        sf.read_policy(saved(text))


def test_allowed_actions(saved):
    assert read_allowed(saved("state,action\n1,a\n1,b\n2,a\n1,a\n")) == {1: ["a", "b"], 2: ["a"]}
    with pytest.raises(sf.SurefootError, match="List only the allowed pairs"):
        read_allowed(saved("state,action,allowed\n1,a,no\n"))


def test_labels_that_look_alike_are_kept_apart_aloud(saved):
    with pytest.warns(UserWarning, match='both "Keep" and "keep"'):
        policy = sf.read_policy(saved("state,action\n0,Keep\n1,keep\n"))
    assert policy.to_dict() == {0: "Keep", 1: "keep"}

"""Frames, partitions and workbooks as they are, and other projects' conventions."""

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import surefoot as sf
from tests.io.logs.samples import (
    CLEAN,
    HEADER,
    ROWS,
    TRANSITIONS,
    as_text,
    read,
    save,
    transitions,
    warnings,
)

FRAME = pd.DataFrame(ROWS, columns=HEADER)
BACKWARDS = FRAME[::-1]
FRAMES = {
    "dict of columns": FRAME.to_dict() | {"reward": BACKWARDS.reward.to_dict()},
    "dict of rows": FRAME.to_dict("index"),
    "dict of series": FRAME.to_dict("series") | {"reward": BACKWARDS.reward},
    "record array": FRAME.to_records(),
    "arrays of one column": {name: FRAME[[name]].to_numpy() for name in FRAME},
    "big-endian": FRAME.to_dict("series") | {"reward": FRAME.reward.to_numpy(">f8")},
    "periods": BACKWARDS.assign(time=[pd.Period("2023-02") + at for at in BACKWARDS.time]),
    "nanoseconds": pl.DataFrame(BACKWARDS).cast({"time": pl.Datetime("ns", "UTC")}),
    "unused": pd.concat([FRAME, *[pd.Series([object(), 1j, None], name="x")] * 2], axis=1),
}


@pytest.mark.parametrize("form", FRAMES)
def test_frames(form):
    assert transitions(sf.read_log(FRAMES[form])) == TRANSITIONS


def test_intervals_are_labels():
    log = sf.read_log(FRAME.assign(state=pd.cut([1, 5, 1, 5, 5], [0, 2, 9])))
    assert [step[1] for step in transitions(log)] == ["(0, 2]", "(2, 9]", "(0, 2]", "(2, 9]"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "^None cannot be read as a table. Pass a path"),
        ([FRAME, FRAME], "^This list cannot be read as a table.*one pandas"),
        (pd.concat([FRAME, FRAME.reward], axis=1), 'columns 5 and 7 are both named "reward"'),
        (FRAME.to_dict("list") | {"state": ["a", np.nan, *"aaa"]}, "row 2.*state is missing"),
    ],
    ids=["none", "frames", "repeated", "nan"],
)
def test_frames_that_are_refused(source, message):
    with pytest.raises(sf.SurefootError, match=message):
        sf.read_log(source)


def test_a_long_unused_cell(tmp_path):
    text = as_text([[*HEADER, "note"], *([*row, ""] for row in ROWS)]).rstrip() + "n" * 3_000_000
    assert transitions(read(tmp_path, text)) == TRANSITIONS


def test_a_header_with_as_many_commas_as_semicolons(tmp_path):
    text = "state;dose, mg;cost, EUR\n1,5;2;0,5\n"
    log = read(tmp_path, text, action="dose, mg", cost="cost, EUR", one_step=True)
    assert transitions(log) == [(0, 1.5, 2, 0.5, None)]


def test_hive_partitions(tmp_path):
    FRAME.assign(site="a/b").to_parquet(tmp_path, partition_cols=["site", "episode"])
    (tmp_path / "site=a%2Fb/episode=a/_temporary").mkdir()
    FRAME.to_parquet(tmp_path / "site=a%2Fb/episode=a/_temporary/0.parquet")
    assert transitions(sf.read_log(tmp_path, where={"site": "a/b"})) == TRANSITIONS


def test_a_folder_that_only_looks_like_a_partition(tmp_path):
    folder = tmp_path / "cost=5" / "truncated=1"
    folder.mkdir(parents=True)
    assert transitions(sf.read_log(save(folder, CLEAN))) == TRANSITIONS


@pytest.mark.parametrize(
    ("place", "cell", "message"),
    [
        ("F4", "#N/A", 'row 4, column "terminal": "#N/A" is a spreadsheet error'),
        ("D6", "=D5", 'row 6, column "action": the formula has no saved value'),
        ("G3", "#DIV/0!", 'row 3, column "site": "#DIV/0!" is a spreadsheet error'),
        ("H3", "#REF!", None),
    ],
)
def test_a_workbook_cell_with_no_value_is_named_if_it_is_used(tmp_path, place, cell, message):
    book, path = openpyxl.Workbook(), tmp_path / "log.xlsx"
    for row in [[*HEADER, "site", "note"], *([*row, "n"] for row in ROWS)]:
        book.active.append(row)
    book.active[place] = cell
    book.save(path)
    if message is None:
        assert transitions(sf.read_log(path, where={"site": "n"})) == TRANSITIONS
    else:
        with pytest.raises(sf.SurefootError, match=message):
            sf.read_log(path, where={"site": "n"})


def test_gymnasiums_two_flags(tmp_path):
    text = "state,action,reward,next_state,terminated,truncated\n"
    text += "a,x,1,b,0,0\nb,x,2,c,0,1\na,x,3,b,1,0\na,x,4,b,1,1\n"
    assert transitions(read(tmp_path, text, terminal="terminated")) == [
        (0, "a", "x", 1, "b"),
        (0, "b", "x", 2, "c"),
        (1, "a", "x", 3, None),
        (2, "a", "x", 4, None),
    ]
    assert "give --terminal terminated" in warnings(read(tmp_path, text))


@pytest.mark.parametrize(("first", "rewards"), [("", (1, 2)), ("5", (5, 1))])
def test_actions_that_stand_a_row_late(tmp_path, first, rewards):
    text = f"episode,state,action,reward,terminal\n1,a,,{first},0\n1,b,x,1,0\n1,c,y,2,1\n"
    assert transitions(read(tmp_path, text, action_lag=1)) == [
        (1, "a", "x", rewards[0], "b"),
        (1, "b", "y", rewards[1], None),
    ]

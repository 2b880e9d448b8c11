"""Files as people save them give the same log as the clean file."""

import csv
import datetime
import gzip
import json

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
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
)

COLUMNS = dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True))
JSON_LINES = "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS)
SEMICOLONS = as_text([HEADER, *ROWS], ";")
LINES = CLEAN.splitlines(keepends=True)

TEXTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped decimal commas": SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
    "grouped thousands": CLEAN.replace("1250.25", '"1,250.25"'),
    "tabs": as_text([HEADER, *ROWS], "\t"),
    "bars": as_text([HEADER, *ROWS], "|"),
    "separator hint": "sep=;\n" + SEMICOLONS,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "no last line end": CLEAN.rstrip(),
    "title": "Sales, by state and action\nExported 2024-01-05\n\n" + CLEAN,
    "padded title": "Sales,,,,,\n,,,,,\n" + CLEAN,
    "blank rows": "\n" + "".join(LINES[:3]) + "\n,,,,,\n  \n" + "".join(LINES[3:]) + "\n\n",
    "repeated header": as_text([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "header case": CLEAN.replace(LINES[0], " Episode ,TIME,State, action,Reward ,Terminal\n"),
    "spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace("low", "low\u00a0").replace("0.5", "\u00a00.5"),
    "spaces before quotes": as_text([HEADER, *ROWS], quoting=csv.QUOTE_ALL).replace(",", ", "),
    "all quoted": as_text([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "index column": as_text([["", *HEADER], *([at, *row] for at, row in enumerate(ROWS))]),
    "capital flags": CLEAN.replace("True", "TRUE").replace("False", "FALSE"),
    "yes and no": CLEAN.replace("True", "yes").replace("False", "No"),
    "one and zero": CLEAN.replace("True", "1").replace("False", "0"),
    "one and nothing": CLEAN.replace("True", "1.0").replace("False", ""),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "typographic minus": CLEAN.replace("-2", "\u22122"),
    "accounting": CLEAN.replace("-2", "($2.00)").replace("1250.25", '"$1,250.25"'),
    "euros": SEMICOLONS.replace("-2", "2-").replace("0.5", "50%").replace(".25", ",25 €"),
    "reversed rows": as_text([HEADER, *ROWS[::-1]]),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text(tmp_path, form):
    assert transitions(read(tmp_path, TEXTS[form])) == TRANSITIONS


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", CLEAN), ("a.TSV", TEXTS["tabs"]), ("a.jsonl", JSON_LINES), ("a.txt", CLEAN)],
    ids=["csv", "tsv", "jsonl", "txt"],
)
def test_plain_and_gzipped(tmp_path, name, text):
    assert transitions(sf.read_log(save(tmp_path, text, name))) == TRANSITIONS
    packed = save(tmp_path, gzip.compress(text.encode()), f"{name}.gz")
    assert transitions(sf.read_log(packed)) == TRANSITIONS


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).set_index(["episode", "time"]),
        pd.DataFrame(COLUMNS).astype({"state": "category", "time": "Int64", "reward": "float32"}),
        pd.DataFrame(COLUMNS).astype(object),
        pl.DataFrame(COLUMNS, strict=False),
        pl.DataFrame(COLUMNS, strict=False).lazy(),
        pa.table(COLUMNS),
        COLUMNS,
    ],
    ids=["pandas", "index", "dtypes", "objects", "polars", "lazy", "arrow", "dict"],
)
def test_frames(frame):
    assert transitions(sf.read_log(frame)) == TRANSITIONS


def test_a_glob_may_mix_formats_and_column_orders(tmp_path):
    pd.DataFrame(COLUMNS)[:3].to_parquet(tmp_path / "part1.parquet")
    save(tmp_path, as_text(row[::-1] for row in [HEADER, *ROWS[3:]]), "part2.csv")
    save(tmp_path, LINES[0], "part3.csv")
    save(tmp_path, "a lock file", "~$part4.xlsx")
    assert transitions(sf.read_log(tmp_path / "*")) == TRANSITIONS


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_cover_sheet_a_title_and_dates(tmp_path):
    dated = [[None, row[0], datetime.date(2024, 1, row[1]), *row[2:]] for row in ROWS]
    rows = [["Sales"], [], [None, *HEADER], *dated[:2], [], *dated[2:]]
    path = workbook(tmp_path / "log.xlsx", Notes=[["Read me"]], Data=rows)
    assert transitions(sf.read_log(path)) == TRANSITIONS


def test_two_sheets_that_would_do_need_a_choice(tmp_path):
    path = workbook(tmp_path / "log.xlsx", Old=[HEADER, *ROWS[:3]], New=[HEADER, *ROWS])
    with pytest.raises(sf.SurefootError, match="--sheet"):
        sf.read_log(path)
    assert transitions(sf.read_log(path, sheet="New")) == TRANSITIONS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(tmp_path, encoding):
    with pytest.raises(sf.SurefootError, match="--encoding"):
        read(tmp_path, CLEAN.encode(encoding))
    assert transitions(read(tmp_path, CLEAN.encode(encoding), encoding=encoding)) == TRANSITIONS


def test_a_late_byte_that_is_not_utf8_names_the_option(tmp_path):
    rows = "".join(f"c,{time},low,wait,1,False\n" for time in range(5000))
    with pytest.raises(sf.SurefootError, match="--encoding"):
        read(tmp_path, (LINES[0] + rows + LINES[-1]).encode("cp1252"))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S+02:00",
        "%Y-%m",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%-m/%-d/%y %-I:%M %p",
        "%d-%b-%y",
        "%d%b%Y",
        "%B %-d, %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S %Y",
        "%b %Y",
        "%m/%Y",
        "%G-W%V",
    ],
)
def test_dates(tmp_path, spelling):
    moments = [(2023, 11, 30, 9), (2023, 12, 13, 15), (2024, 1, 2, 10), (2024, 2, 1, 8)]
    rows = [[datetime.datetime(*at).strftime(spelling), n, "go", 0] for n, at in enumerate(moments)]
    log = read(tmp_path, as_text([HEADER[1:5], *rows[::-1]]), last_row="ended")
    assert [step[1] for step in transitions(log)] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "times",
    [
        ("9", "10", "11"),
        ("-1", "0.5", "1e1"),
        ("week 9", "week 10", "Week 11"),
        ("9:30", "10:00", "10:00:01"),
        ("9:30 AM", "12:15 PM", "1:00 PM"),
        ("Q4 2023", "Q1 2024", "Q2 2024"),
        ("1700000000000000001", "1700000000000000002", "1700000000000000003"),
        ("2024-01-01 00:00:00.000001", "2024-01-01 00:00:00.000002", "2024-01-01 00:00:01"),
        ("2024-10-27T02:30+02:00", "2024-10-27T02:10+01:00", "2024-10-27T02:20+01:00"),
    ],
)
def test_times_are_not_sorted_as_text(tmp_path, times):
    rows = [[time, at, "go", 0] for at, time in enumerate(times)]
    log = read(tmp_path, as_text([HEADER[1:5], *rows[::-1]]), last_row="ended")
    assert [step[1] for step in transitions(log)] == [0, 1, 2]

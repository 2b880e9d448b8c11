"""Time and memory of `learn` on large logs, against a DuckDB query that only pairs and counts.

    python benchmarks/logs/scale.py [--rows 10000000] [--huge] [--folder KEEP]

Each figure is the best of a few fresh processes. "In Python" leaves out, on both sides, the imports
and the loading of compiled kernels. "Command" times the whole process.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DISCOUNT = 0.95
BARE = """
    SELECT state, action, next_state, reward, count(*) FROM (
        SELECT *, lead(state) OVER (PARTITION BY episode ORDER BY time) AS next_state FROM {}(?)
    ) GROUP BY ALL"""


def bare(path):
    import duckdb

    connection = duckdb.connect(config={"temp_directory": f"{path}.spill"})
    connection.execute("SET enable_progress_bar = false")
    begin = time.perf_counter()
    counts = connection.execute(BARE.format(f"read_{path.suffix[1:]}"), [str(path)]).fetchnumpy()
    return {"seconds": time.perf_counter() - begin, "rows": int(counts["count_star()"].sum())}


def learn(path):
    return _timed(path, "read_log")


def count(path):
    return _timed(path, "count_log")


def _timed(path, reader):
    import surefoot as sf

    read, criterion = getattr(sf, reader), sf.Discounted(DISCOUNT)
    sf.learn(read(path.with_name("warm.parquet"), last_row="ended"), criterion)
    begin = time.perf_counter()
    log = read(path, last_row="ended")
    reading = time.perf_counter() - begin
    result = sf.learn(log, criterion)
    return {"seconds": time.perf_counter() - begin, "reading": reading, "rows": result.samples}


def run(*arguments):
    """What a Python process prints, with its time and its peak memory."""
    begin = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    return json.loads(output) | {
        "process": time.perf_counter() - begin,
        "GB": usage.ru_maxrss / 2**20,
    }


def best(repeats, key, *arguments):
    return min((run(*arguments) for _ in range(repeats)), key=lambda figures: figures[key])


def make(path, rows, order):
    """In a process of its own, since a child starts with its parent's peak memory."""
    if not path.exists():
        run(Path(__file__).with_name("synthetic.py"), path, rows, order)
    return path


def compare(folder, rows, suffix, order, repeats):
    path = make(folder / f"{rows}-by-{order}{suffix}", rows, order)
    peer, ours, counted = (
        best(repeats, "seconds", __file__, "--child", job, path)
        for job in ("bare", "learn", "count")
    )
    assert peer["rows"] == ours["rows"] == counted["rows"] == rows
    options = ("--last-row", "ended", "--discount", DISCOUNT, "--json")
    command = best(repeats, "process", "-m", "surefoot", "learn", path, *options)
    print(
        f"| {rows:,} | {suffix[1:]}, by {order} | {peer['seconds']:.2f} s, {peer['GB']:.2f} GB "
        f"| {ours['reading']:.2f} s | {ours['seconds']:.2f} s, {ours['GB']:.2f} GB "
        f"| {ours['seconds'] / peer['seconds']:.2f} "
        f"| {command['process']:.2f} s, {command['GB']:.2f} GB "
        f"| {command['process'] / peer['process']:.2f} "
        f"| {counted['seconds']:.2f} s, {counted['GB']:.2f} GB |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--huge", action="store_true", help="only ten times the rows, as Parquet")
    parser.add_argument("--folder", type=Path, help="keep the logs here, and reuse them")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        job = {"bare": bare, "learn": learn, "count": count}[options.child[0]]
        print(json.dumps(job(Path(options.child[1]))))
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        make(folder / "warm.parquet", 100_000, "time")
        print("| Rows | File | DuckDB | Reading | In Python | Ratio | Command | Ratio | Counts |")
        for suffix in (".parquet",) if options.huge else (".csv", ".parquet"):
            for order in ("episode", "time"):
                rows, repeats = (10 * options.rows, 1) if options.huge else (options.rows, 2)
                compare(folder, rows, suffix, order, repeats)


if __name__ == "__main__":
    main()

"""Time and memory of reading large logs, against a DuckDB query that only pairs and counts.

    python benchmarks/logs/scale.py [--rows 10000000] [--huge] [--folder KEEP] [--against SRC]

Times are processor times, summed over threads, since other work on the machine changes those
least. Each comes from a fresh process, and leaves out the imports and the loading of compiled
kernels. `read_log` is the best of five, taken in turn with that of the source tree `--against`.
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
ROUNDS = 5
BARE = """
    SELECT state, action, next_state, reward, count(*) FROM (
        SELECT *, lead(state) OVER (PARTITION BY episode ORDER BY time) AS next_state FROM {}(?)
    ) GROUP BY ALL"""


def bare(path):
    import duckdb

    connection = duckdb.connect(config={"temp_directory": f"{path}.spill"})
    connection.execute("SET enable_progress_bar = false")
    begin = time.process_time()
    counts = connection.execute(BARE.format(f"read_{path.suffix[1:]}"), [str(path)]).fetchnumpy()
    return {"seconds": time.process_time() - begin, "rows": int(counts["count_star()"].sum())}


def read(path):
    import surefoot as sf

    return _timed(path, lambda each: len(sf.read_log(each, last_row="ended")))


def learn(path, reader="read_log"):
    import surefoot as sf

    read, criterion = getattr(sf, reader), sf.Discounted(DISCOUNT)
    return _timed(path, lambda each: sf.learn(read(each, last_row="ended"), criterion).samples)


def count(path):
    return learn(path, "count_log")


def _timed(path, job):
    job(path.with_name("warm.parquet"))
    begin = time.process_time()
    rows = job(path)
    return {"seconds": time.process_time() - begin, "rows": rows}


def run(*arguments, source=None):
    """What a Python process prints, with its peak memory. It imports Surefoot from `source`."""
    command = [sys.executable, *map(str, arguments)]
    env = os.environ | {"PYTHONPATH": str(source)} if source else None
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    return json.loads(output) | {"GB": usage.ru_maxrss / 2**20}


def make(path, rows, order):
    """In a process of its own, since a child starts with its parent's peak memory."""
    if not path.exists():
        run(Path(__file__).with_name("synthetic.py"), path, rows, order)
    return path


def compare(path, rows, against):
    def measured(job, source=None):
        figures = run(__file__, "--child", job, path, source=source)
        assert figures["rows"] == rows
        return figures

    sources = [None, against] if against else [None]
    rounds = [[measured("read", source) for source in sources] for _ in range(ROUNDS)]
    reads = [
        {key: min(each[key] for each in runs) for key in runs[0]}
        for runs in zip(*rounds, strict=True)
    ]
    others = [measured(job) for job in ("bare", "learn", "count")]
    cells = [f"{each['seconds']:.2f} s, {each['GB']:.2f} GB" for each in (*reads, *others)]
    print(f"| {path.name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--huge", action="store_true", help="only ten times the rows, as Parquet")
    parser.add_argument("--folder", type=Path, help="keep the logs here, and reuse them")
    parser.add_argument("--against", type=Path, help="the src folder of another version")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        job = {"bare": bare, "read": read, "learn": learn, "count": count}[options.child[0]]
        print(json.dumps(job(Path(options.child[1]))))
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        make(folder / "warm.parquet", 100_000, "time")
        reads = "read_log | Against" if options.against else "read_log"
        print(f"| File | {reads} | DuckDB | With learn | count_log and learn |")
        rows = 10 * options.rows if options.huge else options.rows
        for suffix in (".parquet",) if options.huge else (".csv", ".parquet"):
            for order in ("episode", "time"):
                path = make(folder / f"{rows}-by-{order}{suffix}", rows, order)
                compare(path, rows, options.against)


if __name__ == "__main__":
    main()

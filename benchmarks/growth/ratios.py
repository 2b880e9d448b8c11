"""How the CPU time and the memory of each verb grow with ten times the states and the rows.

    python -m benchmarks.growth.ratios [SHAPE:CRITERION ...] [--small] [--regret R]

Memory is the most that the process held during a call, above what it held before. It needs Linux.
"""

import argparse
import ctypes
import gc
import re
import tempfile
import time
from pathlib import Path

import surefoot as sf
from benchmarks.growth.shapes import SHAPES

STATES, ROWS, GROWTH = 3000, 100_000, 10
CRITERIA = {
    "discounted": (sf.Discounted(0.95), {}),
    "patient": (sf.Discounted(0.99), {}),
    "average": (sf.Average(), {}),
    "horizon": (sf.FiniteHorizon(10), {}),
    "total": (sf.Total(), {"return_range": (0, 1000)}),
}
CASES = (
    "scattered:discounted",
    "line:patient",
    "ending-grid:total",
    "grid:average",
    "ending:horizon",
    "one-step:discounted",
)


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measured(call):
    """The call's result, with its CPU seconds and its megabytes."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    held, began = megabytes("VmRSS"), time.process_time()
    result = call()
    return result, (time.process_time() - began, megabytes("VmHWM") - held)


def costs(log, criterion, declared, regret):
    """Each verb's seconds and megabytes. The advised batch doubles the log."""
    found = {}
    result, found["learn"] = measured(lambda: sf.learn(log, criterion, **declared))
    _, found["evaluate"] = measured(
        lambda: sf.evaluate(0, log, criterion, baseline=sf.USUAL, **declared)
    )
    _, found["advise"] = measured(
        lambda: sf.advise(log, criterion, log.n_episodes, regret=regret, **declared)
    )
    with tempfile.TemporaryDirectory() as folder:
        _, found["report"] = measured(lambda: sf.write_report(result, Path(folder, "a.html"), log))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--small", action="store_true", help="leave out the larger logs")
    parser.add_argument("--regret", type=float, help="1e-9 makes advice look as far as it can")
    options = parser.parse_args()
    # Calls on small logs load the compiled kernels.
    sf.learn(SHAPES["line"].log(400, 4000), sf.Discounted(0.999))
    for case in options.cases:
        shape, criterion = case.split(":")
        shape, question = SHAPES[shape], (*CRITERIA[criterion], options.regret)
        costs(shape.log(20, 500), *CRITERIA[criterion], regret=1e9)
        small = costs(shape.log(STATES, ROWS), *question)
        print(f"{case}: advise / learn {small['advise'][0] / small['learn'][0]:.1f}", flush=True)
        large = {} if options.small else costs(shape.log(GROWTH * STATES, GROWTH * ROWS), *question)
        for verb, (seconds, memory) in small.items():
            line = f"  {verb:9}{seconds:6.2f} s {memory:5.0f} MB"
            if large:
                line += f", grown: time x {large[verb][0] / seconds:4.1f}"
                line += f", memory x {large[verb][1] / memory:4.1f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()

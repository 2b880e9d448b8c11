"""The episodes that a certified regret takes, logged uniformly and on advice.

python -m benchmarks.advice.savings [PLOT.png]
"""

import sys
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from benchmarks.advice.beds import crossing, frozen_lake, inventory

RUNS = 5
LOGGERS = {"advised": {}, "advised, max_departure=0.2": {"max_departure": 0.2}}
# The bed, its first batch, the doublings of uniform and of advised logs, and the regrets to reach.
CASES = {
    "FrozenLake 8x8": (frozen_lake, 250, 11, 8, (0.6, 0.4, 0.2)),
    "Inventory": (inventory, 50, 10, 8, (100, 30, 10)),
    "Inventory, states and start declared": (
        lambda: inventory(states=13, start=0), 50, 10, 8, (30, 10, 3)
    ),
}  # fmt: skip


def curve(bed, runs):
    """The median episodes, transitions and certified regret at each size."""
    rows = [
        [(log.n_episodes, len(log), bed.certificate(log).regret) for log in run] for run in runs
    ]
    return np.median(rows, axis=0).T


def measure(bed, first, uniform_doublings, doublings):
    # A uniform log is one batch, which lets `learn` split it at random, to its advantage.
    sizes = first * 2 ** np.arange(uniform_doublings + 1)
    runs = ((bed.log(None, size, seed=size + seed) for size in sizes) for seed in range(RUNS))
    curves = {"uniform": curve(bed, runs)}
    for name, goals in LOGGERS.items():
        runs = (bed.batches(bed.log(None, first, seed), 2, seed, **goals) for seed in range(RUNS))
        curves[name] = curve(bed, (islice(run, doublings + 1) for run in runs))
    return curves


def main(plot=None):
    figure = Figure((11.5, 3.5), layout="constrained")
    for axes, (title, (bed, *sizes, goals)) in zip(
        figure.subplots(1, len(CASES)), CASES.items(), strict=True
    ):
        curves = measure(bed(), *sizes)
        print(f"{title}: episodes (transitions), median of {RUNS} runs")
        for name, (episodes, transitions, regrets) in curves.items():
            axes.loglog(episodes, regrets, "o-", markersize=3, label=name)
            cells = [
                f"{goal}: {crossing(episodes, regrets, goal):9,.0f} "
                f"({crossing(transitions, regrets, goal):.2g})"
                for goal in goals
            ]
            print(f"  {name:28}", "   ".join(cells), flush=True)
        axes.set(title=title, xlabel="episodes in all", ylabel="certified regret")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False, loc="lower left", fontsize=9)
    if plot:
        figure.savefig(plot, dpi=80)


if __name__ == "__main__":
    main(*sys.argv[1:])

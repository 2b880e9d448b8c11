"""The episodes that `advise` projects for a goal, against those that following it really took.

python -m benchmarks.advice.projection
"""

from itertools import islice

import numpy as np

from benchmarks.advice.beds import crossing, frozen_lake, inventory, known_inventory, replacement

RUNS, GROWTH, MOST_BATCHES = 5, 1.5, 14
# The bed, the first log's episodes and share of random actions, and the regret to reach. With no
# regret, the goal is a certified improvement.
CASES = [
    ("FrozenLake 8x8", frozen_lake, 1000, 1.0, 0.1),
    ("FrozenLake 8x8", frozen_lake, 10_000, 1.0, 0.05),
    ("FrozenLake 8x8", frozen_lake, 100, 0.2, None),
    ("Inventory", inventory, 200, 1.0, 30),
    ("Inventory", inventory, 1000, 1.0, 5),
    ("Inventory", inventory, 500, 0.5, None),
    ("Inventory, known dynamics", known_inventory, 4, 1.0, 5),
    ("Replacement, average cost", replacement, 200, 1.0, 0.5),
]


def run(bed, first, mistakes, regret, seed):
    """The further episodes that were projected from the first log, and those really needed."""
    log = bed.log(bed.practice(mistakes), first, seed)
    projection = bed.advise(log, round((GROWTH - 1) * first), regret=regret).projection
    projected = projection.episodes_for_regret if regret else projection.episodes_for_improvement
    episodes, shortfalls = [], []
    for grown in islice(bed.batches(log, GROWTH, seed), MOST_BATCHES):
        certificate = bed.certificate(grown)
        episodes.append(grown.n_episodes)
        # An improvement is certified once the regret is less than the room above practice.
        room = regret or max(certificate.regret + certificate.improvement, 1e-9)
        shortfalls.append(certificate.regret / room)
        if shortfalls[-1] <= 1:
            break
    return np.nan if projected is None else projected, crossing(episodes, shortfalls, 1) - first


def main():
    print(f"Further episodes, median of {RUNS} runs")
    for name, bed, first, mistakes, regret in CASES:
        runs = [run(bed(), first, mistakes, regret, seed) for seed in range(RUNS)]
        projected, needed = np.array(runs, dtype=float).T
        goal = f"regret {regret}" if regret else "improvement"
        print(
            f"{name:26} from {first:6,} {goal:12} projected {np.median(projected):7,.0f} "
            f"needed {np.median(needed):7,.0f} ratios {np.sort(projected / needed).round(2)}",
            flush=True,
        )


if __name__ == "__main__":
    main()

"""What planning adds to the time inside a simulator, and what a second worker saves.

python -m benchmarks.planning.overhead
"""

import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from multiprocessing import get_context

import numpy as np

import surefoot as sf

ADMIT = ["admit", "reject"]


def queue(length, action, rng):
    """About as quick as a Python simulator can be: one draw and a few operations."""
    if rng.random() < 0.45:
        joins = action == "admit" and length < 10
        return length + joins, 10 * joins - 0.75 * length
    return max(length - 1, 0), -0.75 * length


def stock(level, order, rng):
    level, demand = min(level + order, 20), int(rng.poisson(4))
    sold = min(level, demand)
    return level - sold, 5 * sold - 2 * order - 3 * (order > 0) - 0.25 * (level - sold)


def priced_queue(length, action, rng):
    """Its rewards never repeat."""
    length, reward = queue(length, action, rng)
    return length, reward + rng.uniform(-1, 1)


def slow_queue(length, action, rng):
    sum(each * each for each in range(5000))
    return queue(length, action, rng)


def overhead(step, states, actions, budget):
    """Microseconds a step, and the time that `plan` adds to a bare loop over the same calls."""
    calls, rng = Counter(), np.random.default_rng(0)

    def counting(state, action, rng):
        calls[state, action] += 1
        return step(state, action, rng)

    def planned(function=step):
        sf.plan(sf.Simulator(function, states, actions), sf.Discounted(0.95), budget=budget)

    def bare():
        for (state, action), count in calls.items():
            for _ in repeat(None, count):
                step(state, action, rng)

    planned(counting)
    inside, whole = np.min([(seconds(bare), seconds(planned)) for _ in range(3)], axis=0)
    return 1e6 * inside / budget, whole / inside - 1


def with_workers(count):
    simulator = sf.Simulator(slow_queue, 11, ADMIT)
    with ProcessPoolExecutor(count, get_context("spawn")) as pool:
        return seconds(
            lambda: sf.plan(simulator, sf.Discounted(0.95), budget=100_000, executor=pool)
        )


def seconds(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def main():
    print("| Simulator | Samples | µs a step | Added by planning |\n|---|--:|--:|--:|")
    for case in [
        (queue, 11, ADMIT, 5 * 10**6),
        (stock, 21, 8, 3 * 10**6),
        (priced_queue, 11, ADMIT, 2 * 10**6),
    ]:
        each, added = overhead(*case)
        print(f"| `{case[0].__name__}` | {case[3]:.0e} | {each:.2f} | {added:.0%} |", flush=True)
    one, two = with_workers(1), with_workers(2)
    print(f"\nOne worker: {one:.1f} s. Two: {two:.1f} s, {one / two:.2f} times as fast.")


if __name__ == "__main__":
    main()

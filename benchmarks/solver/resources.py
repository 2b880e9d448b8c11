"""What a second thread, the memory bus and a very large model do to the solver.

python -m benchmarks.solver.resources
"""

import time
import timeit
import tracemalloc
from functools import partial
from unittest.mock import patch

import numba
import numpy as np

import surefoot as sf
from benchmarks.solver.check import tolerance
from benchmarks.solver.models import MODELS, garnet
from surefoot.solvers import sweeps
from surefoot.solvers.problem import Problem

DISCOUNT, HORIZON = sf.Discounted(0.99), sf.FiniteHorizon(50)


def least_seconds(job):
    return min(timeit.repeat(job, number=1, repeat=5))


def array_bytes(mdp):
    matrix = mdp.transitions
    return sum(part.nbytes for part in (matrix.data, matrix.indices, matrix.indptr, mdp.rewards))


def on_threads(count, mdp, criterion):
    with patch.object(numba.config, "NUMBA_NUM_THREADS", count):
        return least_seconds(partial(sf.solve, mdp, criterion, tolerance(criterion)))


def sweep_speed(mdp):
    """Bytes of the model per second, in one full Bellman backup."""
    problem, size = Problem.of(mdp), mdp.n_states
    blanks = np.ones(size), np.empty(size), np.empty(size, np.uint32)
    arguments = problem.state_ptr, problem.rows, problem.rewards, 0.99, *blanks, 0, size
    return array_bytes(mdp) / least_seconds(partial(sweeps.backup, *arguments))


def compare_threads():
    stream = np.ones(50_000_000)
    bandwidth = stream.nbytes / least_seconds(stream.max)
    print(f"One thread streams {bandwidth / 1e9:.1f} GB/s.")
    print("| Model | Discount 0.99, 1 / 2 threads | Horizon 50, 1 / 2 threads | Sweep's share |")
    print("|---|---|---|--:|")
    for name, build in MODELS.items():
        mdp = build()
        cells = (
            " / ".join(f"{on_threads(count, mdp, criterion):.2g}" for count in (1, 2))
            for criterion in (DISCOUNT, HORIZON)
        )
        print(f"| {name} | {' | '.join(cells)} | {sweep_speed(mdp) / bandwidth:.0%} |", flush=True)


def measure_memory():
    mdp = garnet(1_000_000)
    own = array_bytes(mdp)
    beside = mdp.ending.nbytes + mdp.layout.pair_action.nbytes + mdp.start.nbytes
    for criterion in DISCOUNT, sf.Average():
        # Numba's allocations are traced too.
        tracemalloc.start()
        begin = time.perf_counter()
        sf.solve(mdp, criterion, tolerance(criterion))
        seconds, (_, peak) = time.perf_counter() - begin, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(
            f"{mdp}, {criterion}: {seconds:.1f} s. Its arrays take {own / 1e9:.2f} GB, "
            f"and model and solve together {(own + beside + peak) / own:.2f} times that."
        )


if __name__ == "__main__":
    compare_threads()
    measure_memory()

"""The size of a model in each format, and the time to write and read it, beside Storm's.

Run as `python benchmarks/formats/files.py`. Times are seconds of processor time.
"""

import time
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse

import surefoot as sf

STATES, ACTIONS, BRANCHES = 100_000, 4, 5


def random_model():
    rng, pairs = np.random.default_rng(0), STATES * ACTIONS
    probabilities = rng.dirichlet(np.ones(BRANCHES), pairs).ravel()
    rows = probabilities, rng.integers(0, STATES, pairs * BRANCHES), np.arange(pairs + 1) * BRANCHES
    matrix = sparse.csr_array(rows, shape=(pairs, STATES))
    return sf.MDP.from_pairs(np.arange(STATES + 1) * ACTIONS, matrix, rng.random(pairs))


def seconds(job):
    """The least of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def main():
    mdp = random_model()
    storm = import_module("stormpy") if find_spec("stormpy") else None
    print(mdp, "\n| Format | MB | Write, s | Read, s | Read, as a multiple of Storm's time |")
    with TemporaryDirectory() as folder:
        for kind in ("npz", "umb", "drn", "parquet", "csv"):
            path = Path(folder, f"model.{kind}")
            write = seconds(partial(sf.write_model, mdp, path))
            read = seconds(partial(sf.read_model, path))
            assert not (sf.read_model(path).transitions != mdp.transitions).nnz
            peer = getattr(storm, f"build_model_from_{kind}", None)
            ratio = f"{read / seconds(partial(peer, path)):.1f}" if peer else ""
            size = path.stat().st_size / 1e6
            print(f"| `.{kind}` | {size:.0f} | {write:.2f} | {read:.2f} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()

"""Threads change no answer, and leave nothing behind that a forked worker could trip over."""

import multiprocessing
import threading

import numba
import numpy as np
import pytest

import surefoot as sf
from benchmarks.solver import models
from surefoot.solvers import threads


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(threads, "_LEAST_WORK_PER_THREAD", 100)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)


def value(criterion):
    return sf.solve(models.garnet(700, 8, 6), criterion).values


@pytest.mark.parametrize("criterion", [sf.Discounted(0.99), sf.FiniteHorizon(9)], ids=str)
def test_threads_give_the_same_values(criterion, request):
    alone, running = value(criterion), threading.active_count()
    request.getfixturevalue("eager")
    assert threads.n_threads(1_000) == 3
    assert np.array_equal(value(criterion), alone)
    assert threading.active_count() <= running


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="cannot fork")
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_worker_forked_after_a_threaded_solve(eager):
    expected = value(sf.Average())
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(threads.n_threads, [10**9]) == 1
        assert np.array_equal(pool.apply_async(value, [sf.Average()]).get(60), expected)

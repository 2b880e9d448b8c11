"""Half of all steps end the episode, and a table without next states must not suggest more."""

import numpy as np
import pandas as pd
import pytest

import surefoot as sf
from tests.io.logs.samples import warnings


def table(windows, begins=0):
    """Episodes that are watched for `windows` steps from the times `begins`."""
    lives = np.random.default_rng(0).geometric(0.5, len(windows))
    begins = np.broadcast_to(begins, len(windows))
    rows = [
        (episode, begins[episode] + step, "s", "go", 1, step + 1 == life)
        for episode, life in enumerate(lives)
        for step in range(min(life, windows[episode]))
    ]
    return pd.DataFrame(rows, columns=["episode", "time", "state", "action", "reward", "terminal"])


BEGINS = np.arange(6000) % 4


@pytest.mark.parametrize(
    "windows",
    [np.full(6000, 2), 4 - BEGINS, np.minimum(4 - BEGINS, 2)],
    ids=["length", "date", "both"],
)
def test_a_common_end_of_the_window_is_undone(windows):
    frame = table(windows, BEGINS)
    log = sf.read_log(frame)
    assert log.ended.sum() / len(log) > 0.55
    assert "set aside" in " ".join(log.reading)
    assert not warnings(log)
    counts = sf.count_log(frame)
    assert counts == sf.Counts.from_log(log)
    assert counts.count[counts.next_state < 0].sum() / len(counts) == pytest.approx(0.5, abs=0.02)


def test_other_cuts_make_the_certificate_doubtful():
    result = sf.learn(sf.read_log(table(1 + BEGINS)), sf.Discounted(0.9), reward_range=(0, 1))
    assert result.certificate.doubtful
    assert any("Endings therefore look likelier" in note for note in result.notes)


def test_counting_in_parts_warns():
    assert "Endings therefore" in warnings(sf.count_log(table(np.full(200, 2)), rows_at_once=100))


def test_separate_draws_are_not_ordered_by_outcome():
    frame = pd.DataFrame(
        {"state": "s", "action": "go", "reward": np.arange(400) % 2, "next_state": "t"}
    )
    log = sf.read_log(frame)
    assert log.reward[:200].mean() == pytest.approx(0.5, abs=0.1)
    assert (sf.read_log(frame.sample(frac=1, random_state=0)).reward == log.reward).all()

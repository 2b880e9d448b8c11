import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefoot as sf
from tests.model.logs import log_of

states = st.sampled_from(["a", "b", 3])
steps = st.tuples(states, st.sampled_from("xy"), st.sampled_from([0.0, 0.5]), states | st.none())
episodes = st.lists(st.lists(steps, min_size=1, max_size=4), min_size=1, max_size=4)


@given(episodes, episodes)
def test_counts_of_parts_merge_into_counts_of_the_whole(first, second):
    whole = sf.Counts.from_log(log_of(*first, *second))
    assert sf.Counts.from_log(log_of(*second)) + sf.Counts.from_log(log_of(*first)) == whole
    assert sf.Counts.from_log(log_of(*first) + log_of(*second)) == whole
    assert sf.Counts.from_log(log_of(*first)) != whole
    assert len(whole) == sum(map(len, first + second))


def test_joined_logs_remember_their_batches():
    ended, cut = [("a", "x", 1, None)], [("b", "y", 0, "c")]
    log = sf.Log.combine([log_of(ended, ended), log_of(cut), log_of(ended)])
    assert log.batch_starts == (0, 2, 3)
    assert log.ended.tolist() == [True, True, False, True]
    assert log.describe(2) == 'episode 2, step 0 (state "b", action "y")'


def test_rewards_and_costs_do_not_join():
    episode = [("a", "x", 1, None)]
    with pytest.raises(sf.SurefootError, match="both costs"):
        log_of(episode) + log_of(episode, minimise=True)

import numpy as np
import pytest

import surefoot as sf

gymnasium = pytest.importorskip("gymnasium")


def test_cliff_walking_ends_at_a_goal_that_is_not_absorbing():
    mdp = sf.read_model(gymnasium.make("CliffWalking-v1"))
    assert sf.solve(mdp, sf.Total()).value == pytest.approx(-13)


def test_an_id_names_an_environment():
    assert sf.solve(sf.read_model("FrozenLake-v1"), sf.Total()).value == pytest.approx(14 / 17)


@pytest.mark.parametrize("name", ["CliffWalkingSlippery-v1", "Taxi-v4"])
def test_every_listed_outcome_counts(name):
    inner = gymnasium.make(name).unwrapped
    mdp = sf.read_model(inner)
    listed = [
        inner.P[state][action] for state, action in map(mdp.layout.labels, range(mdp.n_pairs))
    ]
    squares = mdp.outcomes.sum_by_pair(mdp.outcomes.weight * mdp.outcomes.reward**2)
    assert squares == pytest.approx([sum(p * r**2 for p, _, r, _ in row) for row in listed])
    assert mdp.ending == pytest.approx([sum(p * end for p, *_, end in row) for row in listed])
    np.testing.assert_allclose(mdp.start, inner.initial_state_distrib)


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("Blackjack-v1", {}, "no transition table"),
        ("FrozenLaek-v1", {}, "FrozenLake"),
        ("FrozenLake-v1", {"cost": "time"}, "--cost has nothing to choose"),
    ],
)
def test_refusals(source, arguments, message):
    with pytest.raises(sf.SurefootError, match=message):
        sf.read_model(source, **arguments)


def test_a_table_that_leaves_out_part_of_the_dynamics_is_refused():
    with pytest.raises(sf.SurefootError, match="fickle"):
        sf.read_model(gymnasium.make("Taxi-v4", fickle_passenger=True))

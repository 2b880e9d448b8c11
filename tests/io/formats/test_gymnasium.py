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


MOVES = [
    [[(0.5, 0, 1, False), (0.5, 1, 1, False)], [(0.5, 1, 0, False), (0.5, 1, 0, False)]],
    [[(0.5, 0, 4, True), (0.5, 1, 6, True)], [(1.0, 1, 0, True), (0.0, 0, 0, False)]],
]
"""From 0, two steps that earn 1 and then one that earns 5."""


def published(table, **attributes):
    return type("Walk", (gymnasium.Env,), {"P": table, **attributes})()


@pytest.mark.parametrize(
    ("table", "attributes"),
    [
        (MOVES, {"isd": [1, 0]}),
        (dict(enumerate(MOVES)), {"isd": (1, 0), "initial_state_distrib": None}),
        ([dict(enumerate(each)) for each in MOVES], {"isd": {0: 1}}),
        (np.array(MOVES), {"initial_state_distribution": np.array([[1], [0]])}),
        (np.array(MOVES, dtype=object), {"isd": [True, False]}),
        ([[[(*o, False) for o in each] for each in state] for state in MOVES], {"isd": [1, 0]}),
        ({1: MOVES[1], 0: [*MOVES[0], []], 3: []}, {"isd": [1, 0, 0, 0]}),
        ({(0, 1): {"go": [(1, [0, 0], 7, True)]}, (0, 0): {}}, {"isd": [[0, 1], [0, 0]]}),
    ],
)
def test_tables_and_starts_as_people_publish_them(table, attributes):
    environment = published(table, **attributes)
    mdp = sf.read_model(environment)
    assert sf.solve(mdp, sf.Total()).value == pytest.approx(7)
    assert list(sf.Simulator.from_gymnasium(environment).start) == list(mdp.start)


def test_a_start_that_is_not_published_draws_a_warning():
    with pytest.warns(UserWarning, match="every state is as likely to be the first"):
        assert list(sf.read_model(published(MOVES)).start) == [0.5, 0.5]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.full((4, 2, 4), 0.25), r"Walk.P\[0\]\[0\] holds 0.25.*from_arrays"),
        (np.eye(2), r"Walk.P\[0\]\[0\] is .*must be a list"),
        ([[[(1, 0, 0)]]], r"holds \(1, 0, 0\)"),
        ([[[(1, 0, 0, "False")]]], "must be a list of"),
        ([[[(1, 0, False, 5)]]], "must be a list of"),
        ([[[(1, 0, 0, False, True)]]], "must be a list of"),
        ([[[(1, 7, 0, False)]]], "leads to 7, which is not a state"),
        ([[[(1, 1, 0, False)]], [[]]], r"Walk.P\[1\] has no outcomes"),
        ({}, "is empty"),
        ({"b": [[(1, "a", 0, True)]], "a": []}, "isd may follow the order of P"),
    ],
)
def test_a_table_of_another_form_is_refused(table, message):
    with pytest.raises(sf.SurefootError, match=message):
        sf.read_model(published(table, isd=[1, 0]))

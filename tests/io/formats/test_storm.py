"""Both directions against Storm itself, which is under the GPL and so only ever a test's oracle."""

import numpy as np
import pytest

import surefoot as sf

stormpy = pytest.importorskip("stormpy")

WALK = """
mdp
module walk
  x : [-1..3] init 0;
  lit : bool;
  [go] x < 2 -> 1/3 : (x' = x + 1) + 2/3 : (x' = max(x - 1, -1)) & (lit' = !lit);
  [go] x < 2 -> 0.9 : (x' = x + 1) + 0.1 : (x' = -1);
  [] x = 1 -> 0.5 : (x' = 3) + 0.5 : true;
  [climb] x = 2 -> (x' = 3);
  [again] x = 3 -> (x' = 0);
endmodule
label "top" = x = 3;
label "pit" = x = -1;
rewards "time" true : 1; [go] lit : 0.25; endrewards
rewards [go] x = 1 : 7; [climb] true : 2; endrewards
"""


def checked(model, formula):
    query = stormpy.parse_properties(formula)[0]
    result = stormpy.model_checking(model, query, environment=stormpy.environments.sound())
    return [result.get_value(state) for state in range(model.nr_states)]


@pytest.fixture(scope="module")
def walk(folder):
    (folder / "walk.nm").write_text(WALK)
    program = stormpy.parse_prism_program(folder / "walk.nm")
    options = stormpy.BuilderOptions(build_full=True)
    model = stormpy.build_model(program, options=options)
    stormpy.io.export_to_drn(model, folder / "walk.drn")
    stormpy.io.export_to_umb(model, folder / "walk.umb")
    # This one is plain text, whatever its name says.
    stormpy.io.export_to_drn(model, folder / "walk.drn.gz")
    bare = stormpy.build_model(program)
    stormpy.io.export_to_drn(bare, folder / "bare.drn")
    stormpy.io.export_to_umb(bare, folder / "bare.umb")
    exact = stormpy.build_model[stormpy.Rational](program, options=options)
    stormpy.io.export_to_drn(exact, folder / "exact.drn")
    for name, mode in (("xz.umb", "XZ"), ("none.umb", "NO_COMPRESSION")):
        packing = stormpy.io.UmbExportOptions()
        packing.compression = getattr(stormpy.io.CompressionMode, mode)
        stormpy.io.export_to_umb(model, folder / name, options=packing)
    return model


@pytest.mark.parametrize(
    "name", ["walk.umb", "bare.umb", "xz.umb", "none.umb", "walk.drn", "bare.drn", "exact.drn"]
)
@pytest.mark.parametrize(
    ("formula", "arguments", "criterion"),
    [
        ('R{"time"}min=? [F "top"]', {"cost": "time", "terminal": "top"}, sf.Total()),
        ('R{"time"}max=? [Cdiscount=0.9]', {"reward": "time"}, sf.Discounted(0.9)),
        ('R{"time"}min=? [C<=7]', {"cost": "time"}, sf.FiniteHorizon(7)),
        ('R{"time"}max=? [LRA]', {"reward": "time"}, sf.Average()),
        ('Pmin=? [F<=4 "pit"]', {"cost": "pit", "terminal": "pit"}, sf.FiniteHorizon(5)),
        ('Pmin=? [F "pit"]', {"cost": "pit", "terminal": "pit"}, sf.Total()),
        ('LRAmax=? ["top"]', {"reward": "top"}, sf.Average()),
    ],
)
def test_storms_exports_solve_to_storms_values(walk, folder, name, formula, arguments, criterion):
    solution = sf.solve(sf.read_model(folder / name, **arguments), criterion, tol=1e-7)
    assert solution.values == pytest.approx(checked(walk, formula), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("name", ["walk.drn.gz", "walk.umb.xz"])
def test_a_name_need_not_say_how_storm_packed_the_file(walk, folder, name):
    stormpy.io.export_to_umb(walk, folder / "walk.umb.xz")
    solution = sf.solve(sf.read_model(folder / name, cost="time"), sf.FiniteHorizon(7))
    assert solution.values == pytest.approx(checked(walk, 'R{"time"}min=? [C<=7]'))


@pytest.mark.usefixtures("walk")
def test_variables_and_action_names_become_labels(folder):
    mdp = sf.read_model(folder / "walk.umb", reward="default")
    assert mdp.names.state == ("lit", "x")
    assert set(mdp.states) == {(lit, x) for lit in (False, True) for x in range(-1, 4)}
    assert mdp.start[mdp.states.find((False, 0))] == 1
    rewards = {mdp.layout.labels(pair): reward for pair, reward in enumerate(mdp.rewards)}
    assert [rewards[(True, 1), action] for action in ("go#0", "go#1", "#2")] == [7, 7, 0]
    assert rewards[(False, 2), "climb"] == 2
    text = sf.read_model(folder / "walk.drn", reward="default")
    assert (text.actions, list(text.rewards)) == (mdp.actions, list(mdp.rewards))


@pytest.mark.parametrize("kind", ["umb", "umb.gz", "umb.xz", "drn", "drn.gz", "drn.xz"])
@pytest.mark.parametrize("ends", [False, True])
def test_storm_reads_ours(folder, kind, ends):
    rng = np.random.default_rng(5)
    allowed = np.column_stack([np.ones(70), rng.random((70, 2)) < 0.7])
    mdp = sf.MDP.from_arrays(
        rng.dirichlet(np.full(70, 0.2), (70, 3)),
        rng.normal(size=(70, 3, 70)) + 1,
        start={3: 0.25, 66: 0.75},
        allowed=allowed,
        terminal=(np.arange(70) % 10 == 9) & ends,
        actions=["hold on", "=1+1", 'say "hi"\n'],
        minimise=ends,
    )
    sf.write_model(mdp, folder / f"ours.{kind}")
    model = getattr(stormpy, f"build_model_from_{kind[:3]}")(folder / f"ours.{kind}")
    assert list(model.initial_states) == [3, 66]
    formula = 'R{"cost"}min=? [C<=12]' if ends else 'R{"reward"}max=? [C<=12]'
    assert checked(model, formula)[:70] == pytest.approx(sf.solve(mdp, sf.FiniteHorizon(12)).values)


@pytest.mark.parametrize("kind", ["umb", "drn"])
def test_the_end_of_an_episode_is_a_label_in_storm_and_comes_back(machine, folder, kind):
    sf.write_model(machine, folder / f"machine.{kind}")
    model = getattr(stormpy, f"build_model_from_{kind}")(folder / f"machine.{kind}")
    # Running on costs 17 a step for two steps, after four steps of 0.375.
    assert checked(model, 'Rmin=? [F "ended"]') == pytest.approx([35.5, 34, 0], rel=1e-5)
    getattr(stormpy.io, f"export_to_{kind}")(model, folder / f"again.{kind}")
    again = sf.read_model(folder / f"again.{kind}", terminal="ended")
    assert sf.solve(again, sf.Total()).values == pytest.approx([35.5, 34, 0], rel=1e-5)


def test_storm_finds_our_umb_valid(machine, folder):
    sf.write_model(machine, folder / "machine.umb")
    assert stormpy.io.import_umb(folder / "machine.umb").validate() == (True, "")

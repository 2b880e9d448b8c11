import json
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner

import surefoot as sf
from surefoot.cli.main import main
from surefoot.model.arrays import END

minari = pytest.importorskip("minari")
h5py = pytest.importorskip("h5py")
spaces = pytest.importorskip("gymnasium.spaces")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def episode(observations, actions, rewards, *, terminations=None, truncated=False):
    return minari.data_collector.EpisodeBuffer(
        observations=observations,
        actions=actions,
        rewards=rewards,
        terminations=terminations or [False] * len(rewards),
        truncations=[False] * (len(rewards) - 1) + [truncated],
    )


EPISODES = [
    episode([0, 2, 9], [1, 0], [0.5, 1.0], terminations=[False, True]),
    episode([2, 0, 5], [1, 1], [2.0, 3.0], truncated=True),
    episode([5, 9], [0], [4.0], terminations=[True], truncated=True),
]


@pytest.fixture
def create(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def created(episodes, observations=None, actions=None, data_format="hdf5"):
        return minari.create_dataset_from_buffers(
            "walk-v0",
            episodes,
            observation_space=observations or spaces.Discrete(10),
            action_space=actions or spaces.Discrete(2),
            data_format=data_format,
        )

    return created


def steps(log):
    following = [None if at == END else log.states[at] for at in log.next_state]
    columns = [log.states[at] for at in log.state], [log.actions[at] for at in log.action]
    return list(zip(*columns, log.reward, following, strict=True))


@pytest.mark.parametrize("data_format", ["hdf5", "arrow", "parquet"])
def test_termination_ends_an_episode_and_truncation_only_cuts_it(create, tmp_path, data_format):
    dataset = create(EPISODES, data_format=data_format)
    for source in (dataset, "minari:walk-v0", tmp_path / "walk-v0", str(tmp_path / "walk-v0/data")):
        log = sf.read_log(source)
        assert steps(log) == [
            (0, 1, 0.5, 2),
            (2, 0, 1, None),
            (2, 1, 2, 0),
            (0, 1, 3, 5),
            (5, 0, 4, None),
        ]
        assert (list(log.ended), list(log.states)) == ([True, False, True], [0, 2, 5])


@pytest.mark.parametrize("data_format", ["hdf5", "arrow", "parquet"])
def test_states_and_actions_of_one_column(create, data_format):
    walk = episode(np.c_[[0, 2, 9]], np.c_[[1, 0]], [0.5, 1.0], terminations=[False, True])
    log = sf.read_log(create([walk], spaces.Box(0, 9, (1,), int), data_format=data_format))
    assert steps(log) == [(0, 1, 0.5, 2), (2, 0, 1, None)]


def test_rewards_and_flags_of_one_column(create, tmp_path):
    def widen(names, width):
        with h5py.File(tmp_path / "walk-v0/data/main_data.hdf5", "r+") as file:
            for group, name in product(file.values(), names):
                group[name] = np.tile(group.pop(name)[:].reshape(-1, 1), width)
        return sf.read_log("minari:walk-v0")

    expected = steps(sf.read_log(create(EPISODES)))
    assert steps(widen(["observations", "rewards", "terminations", "truncations"], 1)) == expected
    with pytest.raises(sf.SurefootError, match="a reward has 2 numbers, and should have 1"):
        widen(["rewards"], 2)


def test_no_output_replaces_a_file_of_the_data_set(create, tmp_path):
    create(EPISODES)
    data = tmp_path / "walk-v0/data/main_data.hdf5"
    before = data.read_bytes()
    for source in ("minari:walk-v0", tmp_path / "walk-v0", data.parent):
        result = CliRunner().invoke(main, ["learn", str(source), "--total", "--report", str(data)])
        assert "would overwrite" in result.stderr
    assert data.read_bytes() == before


def test_a_command_reads_a_data_set(create):
    create(EPISODES)
    result = CliRunner().invoke(main, ["learn", "minari:walk-v0", "--horizon", "2", "--json"])
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["samples"] == 5


def test_a_filtered_data_set_keeps_its_episode_ids(create):
    log = sf.read_log(create(EPISODES).filter_episodes(lambda each: each.terminations[-1]))
    assert (list(log.episode_ids), len(log)) == ([0, 2], 3)


def test_nested_spaces_give_tuples(create):
    hand = spaces.Tuple((spaces.Discrete(32), spaces.Discrete(3, start=-1)))
    seen = {"hand": (np.array([12, 20]), np.array([-1, 1])), "turn": np.array([0, 1])}
    dataset = create(
        [episode(seen, np.array([[2, 0]]), [1.0], truncated=True)],
        spaces.Dict(hand=hand, turn=spaces.Discrete(2)),
        spaces.MultiDiscrete([3, 3]),
    )
    log = sf.read_log(dataset)
    assert steps(log) == [((12, -1, 0), (2, 0), 1, (20, 1, 1))]
    assert log.names.state == ("hand 1", "hand 2", "turn")


def test_a_continuous_space_is_refused(create):
    dataset = create([episode(np.zeros((2, 1), "f4"), [0], [1.0])], spaces.Box(0, 1, (1,)))
    with pytest.raises(sf.SurefootError, match="not discrete"):
        sf.read_log(dataset)


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (episode([0, 1, 2], [0, 0], [0.0, 0.0], terminations=[True, False]), "step 0.*goes on"),
        (episode([0, 1], [0], [np.nan]), "episode 0, step 0.*the reward is nan"),
        (episode([0, 1], [0, 0], [0.0, 0.0]), "one more observation"),
        (episode([0, 1.5], [0], [0.0]), "not a whole number"),
        (episode(np.eye(2, dtype=int), [0], [0.0]), "has 2 numbers, and should have 1"),
    ],
)
def test_a_faulty_episode_is_refused(create, faulty, message):
    with pytest.raises(sf.SurefootError, match=message):
        sf.read_log(create([faulty]))


def test_other_refusals(create, tmp_path):
    dataset = create(EPISODES)
    with pytest.raises(sf.SurefootError, match="has no columns"):
        sf.read_log(dataset, last_row="ended")
    with pytest.raises(sf.SurefootError, match='no Minari data set "run-v0"'):
        sf.read_log("minari:run-v0")
    data = tmp_path / "walk-v0/data/main_data.hdf5"
    data.write_bytes(data.read_bytes()[:1000])
    with pytest.raises(sf.SurefootError, match="damaged"):
        sf.read_log(tmp_path / "walk-v0")

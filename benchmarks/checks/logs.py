"""Simulated logs that meet the assumptions in awkward ways, and logs with one planted fault."""

from dataclasses import dataclass, replace

import numpy as np

import surefoot as sf
from surefoot.model.arrays import END, pointers
from surefoot.model.labels import Labels

DISCOUNTED = sf.Discounted(0.95)
SHELF, DEMANDS = 8, 6


@dataclass(frozen=True)
class Case:
    log: sf.Log
    criterion: object = DISCOUNTED
    dynamics: sf.Dynamics | None = None


def simulate(step, start, steps, n_states, n_actions):
    """Run episodes side by side. `step(t, states)` gives actions, next states and rewards."""
    state, rows = start, []
    for t in range(steps):
        action, following, reward = step(t, np.maximum(state, 0))
        rows.append((state, action, following, reward, np.full(len(state), t)))
        state = np.where(state == END, END, following)
    state, action, following, reward, time = (np.array(part).T for part in zip(*rows, strict=True))
    live = state != END
    return sf.Log(
        Labels(n_states),
        Labels(n_actions, "action"),
        state[live].astype(np.int32),
        action[live].astype(np.int32),
        reward[live].astype(float),
        following[live].astype(np.int32),
        pointers(live.sum(axis=1)),
        time=time[live],
    )


def random_model(rng, episodes, steps, n_states=10, ending=0.0, logger=None, bonus=None):
    """Three actions, three successors each, and skewed continuous rewards."""
    successors = rng.integers(n_states, size=(n_states, 3, 3))
    means = rng.random((n_states, 3))
    past = [np.zeros(episodes, dtype=int), np.zeros(episodes)]

    def step(t, state):
        action = logger(t, *past) if logger else rng.integers(3, size=episodes)
        following = successors[state, action, rng.choice(3, episodes, p=[0.6, 0.3, 0.1])]
        following[rng.random(episodes) < ending] = END
        reward = means[state, action] + rng.exponential(size=episodes)
        reward += bonus(t, *past) if bonus else 0
        past[:] = action, reward
        return action, following, reward

    return simulate(step, rng.integers(n_states, size=episodes), steps, n_states, 3)


def adaptive(rng):
    """The logger repeats an action that paid, and explores less as time passes."""

    def logger(t, action, reward):
        explores = (reward < 1) & (rng.random(len(action)) < 10 / (10 + t))
        return np.where(explores, rng.integers(3, size=len(action)), action)

    return Case(random_model(rng, 100, 50, logger=logger))


def wear(rng, episodes, steps, chance):
    """A state is left for good, so each episode's last outcome there is always the same."""

    def step(t, state):
        moves = rng.random(episodes) < chance
        return np.zeros(episodes), state + moves, moves

    return Case(simulate(step, np.zeros(episodes, dtype=int), steps, steps + 1, 1))


def sell(stock, order, demand):
    shelf = np.minimum(stock + order, SHELF)
    return np.maximum(shelf - demand, 0), 3.0 * np.minimum(shelf, demand) - order


def shop(rng, episodes, days, chance=lambda t, stock, yesterday: 0.4):
    """Stock keeping with known dynamics, where each of five customers comes with some chance."""
    demands = [np.full(episodes, 2)]

    def step(t, stock):
        order = rng.integers(5, size=episodes)
        demands.append(rng.binomial(DEMANDS - 1, chance(t, stock, demands[-1]), episodes))
        return order, *sell(stock, order, demands[-1])

    log = simulate(step, np.zeros(episodes, dtype=int), days, SHELF + 1, 5)
    noise = np.array(demands[1:], dtype=np.int32).T.ravel()
    log = replace(log, noises=Labels(DEMANDS, "noise value"), noise=noise)
    return Case(log, dynamics=SHOP)


def example(mdp, episodes, steps):
    return lambda rng: Case(sf.sample_log(mdp, episodes=episodes, steps=steps, seed=rng))


def with_gaps(rng):
    log = random_model(rng, 20, 50)
    return Case(replace(log, time=np.cumsum(1 + (rng.random(len(log)) < 0.01))))


SHOP = sf.Dynamics(sell, SHELF + 1, 5, DEMANDS)

SOUND = {
    "cut episodes, continuous rewards": lambda rng: Case(random_model(rng, 100, 50)),
    "episodes that end": lambda rng: Case(random_model(rng, 500, 60, ending=0.1), sf.Total()),
    "one long episode": lambda rng: Case(random_model(rng, 1, 2000, 5), sf.Average()),
    "sparse tables, 300 states": lambda rng: Case(random_model(rng, 1000, 20, 300)),
    "inventory example": example(sf.examples.inventory(), 200, 50),
    "replacement example": example(sf.examples.replacement(), 50, 100),
    "RiverSwim": example(sf.examples.river_swim(), 100, 100),
    "adaptive logger": adaptive,
    "wear, few machines": lambda rng: wear(rng, 20, 400, 0.5),
    "wear, rare events": lambda rng: wear(rng, 40, 500, 0.03),
    "known dynamics, one year": lambda rng: shop(rng, 1, 365),
    "known dynamics, many shops": lambda rng: shop(rng, 100, 30),
}

FAULTY = {
    "rewards rise by 0.5 standard deviations over an episode": (
        "drift",
        lambda rng: Case(random_model(rng, 60, 50, bonus=lambda t, *_: t / 100)),
    ),
    "mean demand falls from 2.5 to 1.5 over a year": (
        "drift",
        lambda rng: shop(rng, 1, 365, lambda t, *_: 0.5 - 0.2 * t / 365),
    ),
    "each unit on the shelf draws 0.1 more demand": (
        "noise",
        lambda rng: shop(rng, 20, 50, lambda t, stock, _: 0.3 + 0.02 * stock),
    ),
    "one action adds 0.3 standard deviations to the next reward": (
        "memory",
        lambda rng: Case(random_model(rng, 60, 50, bonus=lambda t, last, _: 0.3 * (last == 2))),
    ),
    "demand has autocorrelation 0.3": (
        "memory",
        lambda rng: shop(rng, 1, 365, lambda t, stock, yesterday: 0.28 + 0.06 * yesterday),
    ),
    "1% of steps are skipped": ("gaps", with_gaps),
    "the first ten rewards are 0.4 standard deviations higher": (
        "returns",
        lambda rng: Case(random_model(rng, 100, 50, bonus=lambda t, *_: 0.4 * (t < 10))),
    ),
}

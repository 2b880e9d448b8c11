"""Logs of any size, from models of several shapes, with actions taken uniformly."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt

import numpy as np

import surefoot as sf

SUCCESSORS, STEPS = 5, 50


def scattered(states, actions, rng):
    """Successors anywhere. It mixes at once, and a sparse factorisation of it fills in."""
    return rng.integers(states, size=(states, actions, SUCCESSORS))


def line(states, actions, rng):
    """A step goes at most three places along it, so it mixes slowly."""
    moves = np.linspace(-1, 1, actions).round().astype(int)[:, np.newaxis] + np.arange(-2, 3)
    return (np.arange(states)[:, np.newaxis, np.newaxis] + moves).clip(0, states - 1)


def grid(states, actions, rng):
    """A square that wraps around, on which a step may slip sideways."""
    side = isqrt(states)
    compass = np.array([1, side, -1, -side])
    moves = compass[(np.arange(actions)[:, np.newaxis] + [0, 0, 0, 1, -1]) % 4]
    return (np.arange(states)[:, np.newaxis, np.newaxis] + moves) % states


def alike(states, actions, rng):
    """Twenty successors anywhere, whatever the action."""
    return rng.integers(states, size=(states, 1, 20)).repeat(actions, axis=1)


@dataclass(frozen=True)
class Shape:
    """`ending` is the chance that a step ends its episode. Rewards are 0 or 1, or noisy."""

    successors: Callable
    ending: float = 0.0
    actions: int = 4
    is_noisy: bool = False

    def log(self, states, rows, seed=0, logger=None):
        """About `rows` transitions of the one model of this size. Episodes start anywhere."""
        rng = np.random.default_rng(0)
        successors = self.successors(states, self.actions, rng)
        means = rng.random((states, self.actions))
        rng = np.random.default_rng(seed) if seed else rng
        episodes = round(rows * self.ending) if self.ending else rows // STEPS
        episode, state, steps = np.arange(episodes), rng.integers(states, size=episodes), []
        while (count := len(state)) and (self.ending or len(steps) < STEPS):
            action = logger(state, rng) if logger else rng.integers(self.actions, size=count)
            luck = means[state, action] - rng.random(count)
            reward = (1 + luck) / 2 if self.is_noisy else (luck > 0) * 1.0
            after = successors[state, action, rng.integers(successors.shape[2], size=count)]
            ends = rng.random(count) < self.ending
            steps.append((episode, np.full(count, len(steps)), state, action, reward, after, ends))
            episode, state = episode[~ends], after[~ends]
        names = "episode", "time", "state", "action", "reward", "next_state", "terminal"
        columns = dict(zip(names, map(np.concatenate, zip(*steps, strict=True)), strict=True))
        if self.ending == 1:
            return sf.read_log({name: columns[name] for name in names[2:5]}, one_step=True)
        return sf.read_log(columns)


SHAPES = {
    "scattered": Shape(scattered),
    "line": Shape(line),
    "grid": Shape(grid),
    "alike": Shape(alike, actions=12, is_noisy=True),
    "ending": Shape(scattered, ending=0.05),
    "ending-grid": Shape(grid, ending=0.02),
    "one-step": Shape(scattered, ending=1.0),
}

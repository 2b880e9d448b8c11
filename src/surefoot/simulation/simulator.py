"""A system that can be tried from any state."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import isfinite
from typing import Any

from surefoot.confidence.scope import Range
from surefoot.model import gym
from surefoot.model.arrays import as_floats
from surefoot.model.distributions import start_distribution
from surefoot.model.errors import SurefootError
from surefoot.model.labels import Label, Names
from surefoot.model.layout import ActionSets, Layout
from surefoot.model.mdp import MDP
from surefoot.simulation.sources import ModelSource, Source
from surefoot.simulation.steps import FunctionSource, VectorisedSource


class Simulator:
    """A function that draws what follows an action in a state.

    `step(state, action, rng)` returns `(next_state, reward)`, and takes all its randomness from
    the NumPy generator `rng`. To end the episode it returns None as the next state, or True as a
    third item. With `minimise`, the rewards are costs.

    With `vectorised`, it is called as `step(state, action, rng, size)` and returns arrays of
    `size` next states, rewards and, optionally, endings. States that are tuples of numbers are
    the rows of a two-dimensional array.

    `actions` is a count or a list or, where states differ, a dict or a function of the state.
    `start` is a state or {state: probability}; by default every state is equally likely.
    `reward_range` holds every reward, and `return_range` their sum from any step onwards.
    """

    def __init__(
        self,
        step: Callable[..., Any],
        states: int | Iterable[Label],
        actions: ActionSets,
        *,
        start: Any = None,
        reward_range: Range | None = None,
        return_range: Range | None = None,
        minimise: bool = False,
        vectorised: bool = False,
    ) -> None:
        if not callable(step):
            raise SurefootError(
                f"A simulator needs a function step(state, action, rng), not {step!r:.60}. "
                "For a model, use Simulator.from_mdp."
            )
        self.layout = Layout.from_labels(states, actions)
        kind = VectorisedSource if vectorised else FunctionSource
        self.source: Source = kind(step, self.layout, minimise)
        self.start = start_distribution(start, self.layout.states)
        self.reward_range = checked_range(reward_range, "reward_range")
        self.return_range = checked_range(return_range, "return_range")
        self.minimise, self.names = minimise, Names.default(minimise)

    @staticmethod
    def from_mdp(mdp: MDP) -> Simulator:
        """A simulator of a model. It draws counts, so 1e12 samples cost no more than ten.

        A planner is told the model's start, its range of rewards and whether episodes can end.
        """
        if not isinstance(mdp, MDP):
            raise SurefootError(
                f"A {type(mdp).__name__} is not a model. "
                "Build one with MDP.from_arrays or read_model."
            )
        simulator = Simulator.__new__(Simulator)
        payoff = 0.0 - mdp.outcomes.reward if mdp.minimise else mdp.outcomes.reward
        simulator.layout, simulator.source, simulator.start = (
            mdp.layout,
            ModelSource(mdp),
            mdp.start,
        )
        simulator.reward_range = float(payoff.min()), float(payoff.max())
        simulator.return_range = None
        simulator.minimise, simulator.names = mdp.minimise, mdp.names
        return simulator

    @staticmethod
    def from_gymnasium(environment: Any) -> Simulator:
        """A simulator of a toy-text environment, such as FrozenLake or Taxi, with no time limit."""
        if not gym.is_environment(environment):
            raise SurefootError(
                f"{environment!r:.60} is not a Gymnasium environment. "
                'Pass one such as gymnasium.make("FrozenLake-v1").'
            )
        return Simulator.from_mdp(gym.read_environment(environment))

    def __repr__(self) -> str:
        return (
            f"Simulator({self.layout.n_states:,} states, {self.layout.n_pairs:,} state-action "
            f"pairs, {'costs' if self.minimise else 'rewards'})"
        )


def checked_range(bounds: Range | None, name: str) -> Range | None:
    """The user's argument `name` as two floats in order."""
    if bounds is None:
        return None
    pair = as_floats(bounds, name)
    if pair.shape != (2,) or not all(map(isfinite, pair)) or pair[0] > pair[1]:
        raise SurefootError(f"{name} must be two finite numbers, the lower first, not {bounds!r}.")
    return float(pair[0]), float(pair[1])

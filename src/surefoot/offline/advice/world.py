"""The model in which future batches are imagined."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from surefoot.confidence.choices import Choices
from surefoot.confidence.evidence import Evidence
from surefoot.confidence.linear import discounted_visits
from surefoot.confidence.scope import Scope
from surefoot.model.arrays import END, Floats, run_starts, sum_into
from surefoot.model.criteria import Criterion, FiniteHorizon
from surefoot.model.labels import MISSING
from surefoot.offline.advice.smoothing import smoothed
from surefoot.offline.fitted import fitted_start
from surefoot.offline.learners import plug_in

_MOST_STEPS_FOLLOWED = 1_000


class World:
    """The smoothed frequencies taken as the truth, with episodes cut after `steps`."""

    def __init__(self, evidence: Evidence, scope: Scope, steps: int) -> None:
        self.evidence, self.scope, self.steps, self.layout = evidence, scope, steps, evidence.layout
        outcomes, self._logged = smoothed(evidence)
        self.outcomes = outcomes
        goes_on = outcomes.next_state != END
        self.matrix = sparse.csr_array(
            (outcomes.weight[goes_on], (outcomes.pair[goes_on], outcomes.next_state[goes_on])),
            shape=(self.layout.n_pairs, self.layout.n_states),
        )
        self.start = fitted_start(evidence, scope)
        """Where values are measured from."""
        self.starts = np.zeros(len(self.start)) if evidence.starts is None else evidence.starts
        self.entry = self.starts / self.starts.sum() if self.starts.any() else self.start
        """Where logged episodes begin."""
        self.survival = 1 - 1 / steps
        """Episodes of geometric length make mixtures of policies exact, and stationary."""

    @cached_property
    def habit(self) -> Floats | None:
        """Under known dynamics, 1 for each pair that the best fitted policy takes."""
        if self.evidence.pool is None:
            return None
        return self.weights(plug_in(self.evidence, self.scope), 0)

    @cached_property
    def has_continuous_rewards(self) -> bool:
        """Whether rewards seldom repeat, so that further data would bring new ones."""
        seen = self.evidence.outcomes
        is_varied = len(seen.reward) > 2 * len(run_starts(seen.pair, seen.next_state))
        return is_varied and (self.evidence.slack > 0 or bool(np.median(seen.weight) == 1))

    def observed(self, tried: Floats, episodes: float = 0.0, logged: float = 1.0) -> Evidence:
        """The evidence to be expected from `tried` observations of each pair, in `episodes`.

        They include the share `logged` of the real log, with whatever luck it had.
        """
        pair, further = self.outcomes.pair, (tried - logged * self.evidence.tried).clip(0)
        weight = logged * self._logged + self.outcomes.weight * further[pair]
        counts = replace(self.outcomes, weight=weight * (tried >= 1)[pair])
        return replace(self.evidence, outcomes=counts, starts=np.round(self.entry * episodes))

    def shared(self, per_pair: Floats) -> Floats:
        """Under known dynamics, each pair's sum over its pool of noise. Otherwise its own."""
        pool = self.evidence.pool
        return per_pair if pool is None else sum_into(pool.max() + 1, pool, per_pair)[pool]

    def chain(self, weights: Floats) -> sparse.csr_array:
        """The transitions between states when each pair is taken with its weight."""
        taken = np.flatnonzero(weights)
        cells, shape = (self.layout.pair_state[taken], taken), self.matrix.shape[::-1]
        return sparse.csr_array((weights[taken], cells), shape=shape) @ self.matrix

    def visits_per_episode(self, weights: Floats) -> Floats:
        """How often one logged episode takes each pair."""
        arrivals, here = self.chain(weights).T, self.entry
        total, followed = np.zeros(len(here)), min(self.steps, _MOST_STEPS_FOLLOWED)
        for _ in range(followed):
            total, here = total + here, arrivals @ here
        if self.steps > followed and here.any():
            total += discounted_visits(arrivals.T, here, 1 - 1 / (self.steps - followed))
        return total[self.layout.pair_state] * weights

    def occupancy(self, policy: Choices, criterion: Criterion, start: Floats) -> Floats:
        """A deterministic policy's discounted visits to each pair, until it has no rule."""
        state = self.layout.pair_state
        if not isinstance(criterion, FiniteHorizon):
            weights = self.weights(policy, 0)
            return discounted_visits(self.chain(weights), start, criterion.gamma)[state] * weights
        total, here, arrivals = np.zeros(len(state)), start, self.matrix.T
        for step in range(criterion.steps):
            taken = here[state] * self.weights(policy, step)
            total, here = total + taken, arrivals @ taken
        return total

    def moments(self, values: Floats, gamma: float) -> tuple[Floats, Floats]:
        """The mean and the variance of each pair's reward + gamma values[next state]."""
        seen = self.outcomes
        targets = seen.reward + gamma * np.append(values, 0.0)[seen.next_state]
        mean = seen.sum_by_pair(seen.weight * targets)
        return mean, seen.sum_by_pair(seen.weight * (targets - mean[seen.pair]) ** 2)

    def weights(self, policy: Choices, step: int) -> Floats:
        """1 for each pair that a deterministic policy takes at `step`, else 0."""
        pairs = policy.at(step)[0]
        return sum_into(self.layout.n_pairs, pairs[pairs != MISSING])

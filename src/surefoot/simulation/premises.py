"""What a certificate takes as given: declared by the user, or else taken from the samples."""

from dataclasses import dataclass, replace
from math import inf

import numpy as np

from surefoot.confidence.certificate import Certificate
from surefoot.confidence.scope import Range, Scope, negated
from surefoot.model.arrays import END, Floats
from surefoot.model.criteria import Average, Criterion, FiniteHorizon, Total
from surefoot.model.errors import SurefootError
from surefoot.model.mdp import MDP
from surefoot.model.notes import number
from surefoot.model.outcomes import Outcomes
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.sources import ModelSource
from surefoot.solvers.results import Solution
from surefoot.solvers.solve import solve

_ROUNDING = 1e-9
_INDEPENDENT = (
    "Each simulated step is an independent draw from one fixed distribution for its state and "
    "action. The bounds are about the simulator, not about the system that it imitates."
)


class TooFewSamplesError(SurefootError):
    """The samples do not yet give a model or a range to work with. More of them might."""


@dataclass(frozen=True, eq=False)
class Fit:
    """The model of the samples, its solution, and the limits that bounds on them assume."""

    model: MDP
    solution: Solution
    scope: Scope
    assumptions: tuple[str, ...]


class Premises:
    """Combines a simulator's declarations with its samples. Rewards here are to be maximised."""

    def __init__(self, simulator: Simulator, criterion: Criterion) -> None:
        self.simulator, self.criterion = simulator, criterion
        self.noun = "cost" if simulator.minimise else "reward"
        self.reward_range = self._signed(simulator.reward_range)
        self.return_range = self._signed(simulator.return_range)
        source = simulator.source
        self.can_end = bool(source.mdp.ending.any()) if isinstance(source, ModelSource) else None
        if self.return_range and isinstance(criterion, FiniteHorizon):
            # With few steps left, little is left to earn.
            self.return_range = min(self.return_range[0], 0.0), max(self.return_range[1], 0.0)
        if self.return_range and isinstance(criterion, Average):
            raise SurefootError("A return range does not apply to the average. Leave it out.")

    def model(self, seen: Outcomes) -> MDP:
        """The model whose probabilities are the observed frequencies."""
        return MDP.from_outcomes(self.simulator.layout, seen.frequencies(), self.simulator.start)

    def fit(self, seen: Outcomes) -> Fit:
        """What follows from these samples, which must cover every pair."""
        rewards, about_rewards = self.rewards(seen)
        model, assumptions = self.model(seen), [_INDEPENDENT, about_rewards]
        try:
            solution = solve(model, self.criterion)
        except SurefootError as error:
            raise TooFewSamplesError(
                f"The model of the samples cannot be solved. {error}"
            ) from None
        scope = Scope(self.criterion, rewards, start=self.simulator.start)
        if self.can_end is False and not isinstance(self.criterion, Total):
            scope = replace(scope, can_end=False)
        elif isinstance(self.criterion, Average) and not (self.can_end or model.ending.any()):
            scope = replace(scope, can_end=False)
            assumptions.append("No episode ever ends. None did in the samples.")
        if self.return_range or isinstance(self.criterion, Total):
            returns, about_returns = self._returns(seen, solution.values)
            scope = replace(scope, return_range=returns)
            assumptions.append(about_returns)
        return Fit(model, solution, scope, tuple(assumptions))

    def rewards(self, seen: Outcomes) -> tuple[Range, str]:
        """The range of one step's reward, and what it assumes."""
        if self.reward_range:
            self._check_within(seen, seen.reward, self.reward_range, "reward")
            source = "as declared" if self.can_end is None else "as the model says"
            return (
                self.reward_range,
                f"Every {self.noun} is {self._span(self.reward_range)}, {source}.",
            )
        low, high = float(seen.reward.min()), float(seen.reward.max())
        if low == high and (low == 0 or (seen.next_state != END).all()):
            raise TooFewSamplesError(
                f"The simulator has shown only one {self.noun}, {self._text(low)}, in "
                f"{seen.totals.sum():,.0f} steps, so the range of {self.noun}s is unknown. "
                "Declare it with reward_range=(low, high), or --reward-range on the command line."
            )
        return (low, high), (
            f"Every {self.noun} is {self._span((low, high))}. That range was taken from the "
            "samples; declare a wider one if more extreme values can occur."
        )

    def certificate(
        self, fit: Fit, guaranteed: float, best: float, delta: float, method: str
    ) -> Certificate:
        """The two bounds in the user's units."""
        low, high = fit.scope.value_range()
        sign = -1.0 if self.simulator.minimise else 1.0
        return Certificate(
            sign * guaranteed + 0.0,
            sign * max(best, guaranteed) + 0.0,
            round(1 - delta, 15),
            method,
            fit.assumptions,
            self.simulator.minimise,
            trivial=bool(guaranteed <= low + _ROUNDING * (high - low) < best),
        )

    def _returns(self, seen: Outcomes, values: Floats) -> tuple[Range, str]:
        ends = seen.next_state == END
        if self.return_range:
            last_rewards = np.where(ends, seen.reward, self.return_range[0])
            self._check_within(seen, last_rewards, self.return_range, "return")
            bounds, source = self.return_range, "as declared"
        else:
            targets = seen.reward + np.append(values, 0.0)[seen.next_state]
            least, most = (_most(sign * seen.reward, sign * targets, ends) for sign in (-1, 1))
            bounds = 0.0 - least, most
            source = "as estimated from the samples; declare a return range if you know one"
        return bounds, (
            f"After any step, under this policy and under the best one, that step's {self.noun} "
            f"and the expected {self.noun}s to come add up to a value {self._span(bounds)}, "
            f"{source}."
        )

    def _check_within(self, seen: Outcomes, rewards: Floats, bounds: Range, kind: str) -> None:
        # A range worked out by hand may miss a computed reward by its last digit.
        margin = 1e-14 * max(map(abs, bounds))
        for at in np.flatnonzero((rewards < bounds[0] - margin) | (rewards > bounds[1] + margin))[
            :1
        ]:
            group = (seen.pair == seen.pair[at]) & (seen.next_state == seen.next_state[at])
            # The extremes of a group were really seen, but its other rewards may be grid points.
            extreme = rewards[group].min() if rewards[at] < bounds[0] else rewards[group].max()
            raise SurefootError(
                f"The simulator, at {self.simulator.layout.describe(seen.pair[at])}, returned the "
                f"{self.noun} {self._text(extreme)}, but the declared {kind} range is "
                f"{self._span(bounds)}. Correct the simulator, or widen the range."
            )

    def _signed(self, bounds: Range | None) -> Range | None:
        return negated(bounds) if bounds and self.simulator.minimise else bounds

    def _text(self, reward: float) -> str:
        return number(-reward if self.simulator.minimise else reward, 8)

    def _span(self, bounds: Range) -> str:
        first, last = reversed(bounds) if self.simulator.minimise else bounds
        return f"from {self._text(first)} to {self._text(last)}"


def _most(rewards: Floats, targets: Floats, ends: np.ndarray) -> float:
    """A limit on returns: the best last reward if no other gains, or else twice the estimate."""
    if rewards.max(where=~ends, initial=-inf) <= 0:
        return float(rewards.max(initial=0.0))
    return 2 * float(max(targets.max(), rewards.max()))

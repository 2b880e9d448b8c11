"""The ranges of rewards and returns: declared, or taken from the log as an assumption."""

from math import inf, isfinite

import numpy as np
from numpy.typing import NDArray

from surefoot.confidence.scope import Range, negated
from surefoot.model.arrays import END, Floats, as_floats
from surefoot.model.counts import Counts
from surefoot.model.criteria import Average, Criterion, FiniteHorizon, Total
from surefoot.model.errors import SurefootError
from surefoot.model.log import Log
from surefoot.model.notes import number
from surefoot.solvers.jit import kernel

_ROUNDING = 1e-9


class Ranges:
    """Resolves both ranges, with rewards to be maximised, and lists what that assumes."""

    def __init__(self, data: Log | Counts, criterion: Criterion) -> None:
        self.data, self.criterion = data, criterion
        self.noun = "cost" if data.minimise else "reward"
        self.assumptions: list[str] = []

    def of_rewards(self, declared: Range | None, return_range: Range | None) -> Range:
        """The range of a single step's reward."""
        rewards = self.data.reward
        seen = (float(rewards.min()), float(rewards.max())) if len(rewards) else (0.0, 0.0)
        if declared is not None:
            low, high = bounds = self._declared(declared, "reward_range")
            if seen[0] < low or seen[1] > high:
                at = int(np.argmax((rewards < low) | (rewards > high)))
                place = self.data.describe(at) if isinstance(self.data, Log) else "some rows"
                raise SurefootError(
                    f"In {place}, the {self.noun} {self._text(rewards[at])} is outside the "
                    f"declared range, {self._span(bounds)}. Correct it, or widen the reward range: "
                    f"the log's {self.noun}s run from {self._span(seen)}."
                )
            self.assumptions.append(f"Every {self.noun} is from {self._span(bounds)}, as declared.")
            return bounds
        if seen[0] < seen[1]:
            self.assumptions.append(
                f"Every {self.noun} is from {self._span(seen)}. That range was taken from the log; "
                "declare a wider one if more extreme values can occur."
            )
            return seen
        if return_range is None:
            shown = f"only one {self.noun}, {self._text(seen[0])}" if len(rewards) else "nothing"
            raise SurefootError(
                f"The log has shown {shown}, so the range of {self.noun}s is unknown. "
                "Declare it with reward_range=(low, high), or --reward-range on the command line."
            )
        # A reward is one return less the discounted next one, which is 0 after the end.
        low, high = self._declared(return_range, "return_range")
        gamma = self.criterion.gamma
        return low - gamma * max(high, 0.0), high - gamma * min(low, 0.0)

    def of_returns(self, declared: Range | None, reward_range: Range) -> Range:
        """The range of the return from any step onwards."""
        if declared is None and not isinstance(self.criterion, Total):
            return -inf, inf
        if isinstance(self.criterion, Average):
            raise SurefootError("A return range does not apply to the average. Leave it out.")
        seen = self._logged_returns()
        if declared is None:
            bounds, source = self._taken_from_log(seen, reward_range), "as taken from the log"
        else:
            bounds, source = self._declared(declared, "return_range"), "as declared"
            tolerance = _ROUNDING * max(map(abs, bounds))
            if seen[0] < bounds[0] - tolerance or seen[1] > bounds[1] + tolerance:
                raise SurefootError(
                    f"The log's returns run from {self._span(seen)}, outside the declared range, "
                    f"{self._span(bounds)}. Widen the return range: it must hold the {self.noun} "
                    "from any step onwards, not only from the first."
                )
        if isinstance(self.criterion, FiniteHorizon):
            # With few steps left, little is left to earn.
            bounds = min(bounds[0], 0.0), max(bounds[1], 0.0)
        self.assumptions.append(
            f"Under any policy, the {self.noun} from any step onwards adds up to between "
            f"{self._span(bounds, 'and')}, {source}."
        )
        return bounds

    def _taken_from_log(self, seen: Range, reward_range: Range) -> Range:
        if seen[0] > seen[1]:
            raise SurefootError(
                f"The total {self.noun} needs a range, and there is no finished episode to take "
                "it from. Declare it with return_range=(low, high), or --return-range on the "
                "command line; or use a discount or a horizon."
            )
        return min(seen[0], reward_range[0], 0.0), max(seen[1], reward_range[1], 0.0)

    def _logged_returns(self) -> Range:
        """The extremes of the returns that the log shows in full; (inf, -inf) if there are none."""
        log = self.data
        if not isinstance(log, Log) or log.independent:
            return inf, -inf
        steps = self.criterion.steps if isinstance(self.criterion, FiniteHorizon) else len(log)
        gamma = self.criterion.gamma
        return _extreme_returns(log.reward, log.next_state, log.episode_ptr, gamma, steps)

    def _declared(self, bounds: Range, name: str) -> Range:
        pair = as_floats(bounds, name)
        if pair.shape != (2,) or not all(map(isfinite, pair)) or pair[0] > pair[1]:
            raise SurefootError(
                f"{name} must be two finite numbers, the lower first, not {bounds!r}."
            )
        low, high = map(float, pair)
        return negated((low, high)) if self.data.minimise else (low, high)

    def _text(self, reward: float) -> str:
        return number(-reward if self.data.minimise else reward, 8)

    def _span(self, bounds: Range, link: str = "to") -> str:
        first, last = reversed(bounds) if self.data.minimise else bounds
        return f"{self._text(first)} {link} {self._text(last)}"


@kernel
def _extreme_returns(
    reward: Floats,
    next_state: NDArray[np.int32],
    episode_ptr: NDArray[np.int64],
    gamma: float,
    most_steps: int,
) -> Range:
    low, high = np.inf, -np.inf
    for episode in range(len(episode_ptr) - 1):
        first, last = episode_ptr[episode], episode_ptr[episode + 1]
        if next_state[last - 1] == END:
            total = 0.0
            for step in range(last - 1, max(first, last - most_steps) - 1, -1):
                total = reward[step] + gamma * total
                low, high = min(low, total), max(high, total)
    return low, high

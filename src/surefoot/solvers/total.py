"""Total reward until the episode ends."""

import numpy as np

from surefoot.model.arrays import Bools
from surefoot.model.errors import SurefootError, listing
from surefoot.model.labels import Labels, quoted
from surefoot.solvers.gains import component_gains
from surefoot.solvers.graph import NONE, Graph
from surefoot.solvers.iteration import NEARLY_ONE, PolicyIteration
from surefoot.solvers.problem import Answer, Problem
from surefoot.solvers.quotient import Quotient
from surefoot.solvers.refinement import refine
from surefoot.solvers.tolerance import Tolerance, size_of

_TYPICAL_STEPS = 1_000


class NoTotalError(Exception):
    """Some states have no finite total. `sign` is that of their infinity, or 0 if undefined."""

    def __init__(self, sign: int, is_affected: Bools) -> None:
        self.sign, self.is_affected = sign, is_affected

    def explained(self, states: Labels, minimise: bool) -> SurefootError:
        """The error in the user's words."""
        names = listing(quoted(states[state]) for state in np.flatnonzero(self.is_affected))
        noun = "cost" if minimise else "reward"
        direction = "grows" if (self.sign > 0) != minimise else "falls"
        fault = f"unbounded: the episode can go on for ever while the sum {direction}"
        if self.sign < 0:
            fault = f"unbounded: the episode may never end, and the sum then {direction}"
        elif self.sign == 0:
            fault = f"undefined: the episode can go on for ever, with {noun}s that cancel out"
        return SurefootError(
            f"From state{'s' * int(self.is_affected.sum() > 1)} {names} the total {noun} is "
            f"{fault}. Mark where episodes end, or use a discount, a horizon or the average."
        )


def solve_total(problem: Problem, tolerance: Tolerance) -> Answer:
    """The optimal totals. Staying for ever in a loop of zero rewards counts as ending.

    Merging those loops leaves a stochastic shortest path problem, if every other loop loses and
    can be avoided. Otherwise this raises NoTotalError.
    """
    graph = Graph(problem)
    component, stays = graph.end_components(problem.rewards == 0)
    if not stays.any():
        _check_finite(graph)
        return solve_stopping(problem, tolerance)
    quotient = Quotient(graph, component, stays, problem.rewards, np.zeros(component.max() + 1))
    try:
        _check_finite(Graph(quotient.problem))
    except NoTotalError as error:
        raise NoTotalError(error.sign, error.is_affected[quotient.node]) from None
    answer = solve_stopping(quotient.problem, tolerance)
    staying = np.full(problem.n_states, NONE)
    staying[problem.pair_state[stays]] = np.flatnonzero(stays)
    pairs = quotient.lift(answer.pairs, staying)
    return answer._replace(values=answer.values[quotient.node], pairs=pairs)


def solve_stopping(problem: Problem, tolerance: Tolerance) -> Answer:
    """The optimal totals where some policy ends, and all others lose without limit."""
    iteration = PolicyIteration(problem, NEARLY_ONE)
    iteration.run(tolerance.aim(size_of(problem, iteration.pairs, np.zeros(1))) / _TYPICAL_STEPS)
    rough = Answer(iteration.values, iteration.pairs, np.inf, iteration.method)
    return refine(problem, 1.0, rough, tolerance)


def _check_finite(graph: Graph) -> None:
    """Raise unless the problem, which has no loop of zero rewards, has finite totals."""
    problem = graph.problem
    is_usable = np.ones(problem.n_pairs, dtype=bool)
    if (problem.rewards[problem.ending == 0] > 0).any():
        component, stays = graph.end_components(is_usable)
        if (problem.rewards[stays] > 0).any():
            _check_loops_lose(graph, component, stays)
    is_doomed = np.zeros(problem.n_states, dtype=bool)
    while True:
        can_end = np.zeros(problem.n_states, dtype=bool)
        can_end[problem.pair_state[is_usable & (problem.ending > 0)]] = True
        is_stuck = ~graph.can_reach(can_end, is_usable)
        if (is_stuck == is_doomed).all():
            break
        is_doomed = is_stuck
        is_usable = problem.rows.matrix(problem.n_states) @ is_doomed == 0
    if is_doomed.any():
        raise NoTotalError(-1, is_doomed)


def _check_loops_lose(graph: Graph, component: np.ndarray, stays: Bools) -> None:
    problem = graph.problem
    # A loop with no negative reward gains, however rarely it pays: no arithmetic is needed.
    _, never_loses = graph.end_components(stays & (problem.rewards >= 0))
    is_gaining = np.zeros(problem.n_states, dtype=bool)
    is_gaining[problem.pair_state[never_loses]] = True
    gains = component_gains(problem, component, stays, Tolerance(problem.precision * 1e-290))
    is_gaining |= (component != NONE) & (gains.low > 0)[component]
    if is_gaining.any():
        raise NoTotalError(1, graph.can_reach(is_gaining))
    if (gains.high >= 0).any():
        raise NoTotalError(0, graph.can_reach((component != NONE) & (gains.high >= 0)[component]))

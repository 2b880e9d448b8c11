"""A problem with each end component merged into one state, where the episode may stop."""

from dataclasses import replace

import numpy as np

from surefoot.model.arrays import Bools, Floats, Ints, pointers
from surefoot.solvers.graph import NONE, Graph
from surefoot.solvers.problem import Rows, indices


class Quotient:
    """Component c becomes state c. It keeps the pairs that leave it, and can stop for `prizes[c]`.

    `node[s]` is the state of `problem` that holds the original state s.
    """

    def __init__(
        self, graph: Graph, component: Ints, stays: Bools, rewards: Floats, prizes: Floats
    ) -> None:
        self._graph, self._stays, whole = graph, stays, graph.problem
        count, is_alone = len(prizes), component == NONE
        self.node = np.where(is_alone, count + np.cumsum(is_alone) - 1, component)
        leaving = np.flatnonzero(~stays)
        owner = np.append(np.arange(count), self.node[whole.pair_state[leaving]])
        order = np.argsort(owner, kind="stable")
        self._origin = np.append(np.full(count, NONE), leaving)[order]
        is_stop = self._origin == NONE
        moves = whole.rows.select(self._origin[~is_stop])
        ptr = moves.ptr[pointers(~is_stop)]
        self.problem = replace(
            whole,
            state_ptr=indices(pointers(np.bincount(owner))),
            rows=Rows(ptr, indices(self.node)[moves.successor], moves.probability),
            ending=np.where(is_stop, 1.0, whole.ending[self._origin]),
            rewards=np.append(prizes, rewards[leaving])[order],
        )

    def lift(self, pairs: Ints, staying: Ints) -> Ints:
        """The original policy that does as `pairs` does, with `staying[s]` in place of stopping.

        In a component that is left, every state heads for the one that has the way out.
        """
        chosen = self._origin[pairs]
        exits = chosen[chosen != NONE]
        doors = self._graph.problem.pair_state[exits]
        _, route = self._graph.routes(doors, self._stays)
        route[doors] = exits
        return np.where(route == NONE, staying, route)

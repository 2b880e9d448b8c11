"""The other solvers, behind one interface.

A peer converts a model once. `prepare` then returns the call to time, and a function that turns
its result into values and actions.
"""

from functools import cached_property, partial
from itertools import pairwise

import numpy as np

import surefoot as sf
from benchmarks.solver.check import tolerance
from surefoot.model.arrays import owners


class QuantEcon:
    def __init__(self, mdp):
        self.mdp = mdp

    def settings(self, criterion):
        forms = ["sparse", "dense"] if self.mdp.n_states <= 1000 else ["sparse"]
        if isinstance(criterion, sf.FiniteHorizon):
            return [f"backward 0 {form}" for form in forms]
        methods = ["mpi 20", "mpi 5", "mpi 10", "mpi 50", "mpi 100", "mpi 300", "pi 0"]
        return [f"{each} {form}" for form in forms for each in methods if criterion.gamma < 1]

    def prepare(self, criterion, setting):
        from quantecon.markov import DiscreteDP, backward_induction
        from scipy.sparse import csr_matrix

        method, steps, form = setting.split()
        mdp, layout = self.mdp, self.mdp.layout
        matrix = mdp.transitions.toarray() if form == "dense" else csr_matrix(mdp.transitions)
        pairs = layout.pair_state.astype(np.int64), layout.pair_action.astype(np.int64)
        model = DiscreteDP(mdp.rewards, matrix, criterion.gamma, *pairs)
        # One step of each kind compiles its kernels, which is not timed.
        if method == "backward":
            backward_induction(model, 1)
            return partial(backward_induction, model, criterion.steps), lambda r: (r[0][0], r[1])
        model.solve("mpi", max_iter=1, k=1)
        options = {"epsilon": tolerance(criterion), "max_iter": 10**8, "k": int(steps)}
        return partial(model.solve, method, **options), lambda result: (result.v, result.sigma)


class MdpSolver:
    def __init__(self, mdp):
        self.mdp, self._loaded = mdp, (None, None)

    def settings(self, criterion):
        if isinstance(criterion, sf.FiniteHorizon):
            return []
        settings = ["mpi 100 standard", "mpi 10 standard", "pi 100 standard"]
        return [*settings, "mpi 100 gs", "mpi 10 gs"] if criterion.gamma < 1 else settings

    def _by_state(self, per_pair):
        return [per_pair[a:b] for a, b in pairwise(self.mdp.layout.state_ptr.tolist())]

    def _by_pair(self, per_entry):
        ptr = self.mdp.transitions.indptr.tolist()
        return self._by_state([per_entry[a:b].tolist() for a, b in pairwise(ptr)])

    @cached_property
    def _lists(self):
        return {
            "rewards": self._by_state(self.mdp.rewards.tolist()),
            "tranMatProbs": self._by_pair(self.mdp.transitions.data),
            "tranMatColumns": self._by_pair(self.mdp.transitions.indices),
        }

    def prepare(self, criterion, setting):
        import mdpsolver

        if self._loaded[0] != criterion:
            self._loaded = criterion, mdpsolver.model()
            self._loaded[1].mdp(discount=min(criterion.gamma, 0.9999), **self._lists)
        model, (method, steps, update) = self._loaded[1], setting.split()
        solve = partial(
            model.solve,
            algorithm=method,
            update=update,
            parIterLim=int(steps),
            tolerance=tolerance(criterion),
            criterion="discounted" if criterion.gamma < 1 else "average",
            parallel=False,
        )
        return solve, lambda _: (np.array(model.getValueVector()), np.array(model.getPolicy()))


class Storm:
    def __init__(self, mdp):
        self.mdp = mdp

    def settings(self, criterion):
        return [] if isinstance(criterion, sf.FiniteHorizon) else ["plain", "sound"]

    @cached_property
    def _model(self):
        import stormpy

        mdp, matrix = self.mdp, self.mdp.transitions
        builder = stormpy.datastructures.SparseMatrixBuilder[float](
            rows=mdp.n_pairs,
            columns=mdp.n_states,
            entries=matrix.nnz,
            has_custom_row_grouping=True,
            row_groups=mdp.n_states,
        )
        # State by state, because the whole model would take gigabytes as Python lists.
        pairs = owners(matrix.indptr)
        for first, end in pairwise(mdp.layout.state_ptr.tolist()):
            own = slice(matrix.indptr[first], matrix.indptr[end])
            builder.new_row_group(first)
            builder.add_next_values(
                pairs[own].tolist(), matrix.indices[own].tolist(), matrix.data[own].tolist()
            )
        labels = stormpy.models.StateLabeling(mdp.n_states)
        labels.add_label("init")
        labels.add_label_to_state("init", 0)
        rewards = stormpy.models.SparseRewardModel[float](
            optional_state_action_reward_vector=mdp.rewards.tolist()
        )
        parts = stormpy.models.SparseModelComponents[float](
            transition_matrix=builder.build(), state_labeling=labels, reward_models={"": rewards}
        )
        return stormpy.models.SparseMdp[float](parts)

    def prepare(self, criterion, setting):
        import stormpy

        environment = stormpy.environments.sound() if setting == "sound" else stormpy.Environment()
        measure = "LRA"
        if criterion.gamma < 1:
            measure = f"Cdiscount={criterion.gamma}"
            stopping = environment.solver().min_max()
            stopping.precision = stormpy.Rational(tolerance(criterion))
            stopping.relative_termination_criterion = False
        (query,) = stormpy.parse_properties(f"Rmax=? [{measure}]")
        options = {"extract_scheduler": True, "environment": environment}
        return partial(stormpy.model_checking, self._model, query, **options), self._read

    def _read(self, result):
        states, scheduler = range(self.mdp.n_states), result.get_scheduler()
        actions = [scheduler.get_choice(state).get_deterministic_choice() for state in states]
        return np.array([result.get_value(state) for state in states]), np.array(actions)


PEERS = {"QuantEcon": QuantEcon, "mdpsolver": MdpSolver, "Storm": Storm}

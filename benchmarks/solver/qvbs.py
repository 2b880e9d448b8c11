"""Race Storm on models that others wrote: `python -m benchmarks.solver.qvbs`.

Each solver gets one thread, proves a relative accuracy of 1e-6 and extracts a policy. Storm runs at
the best of its sound methods for each query. Loading and compiling are not timed.
"""

import json
import math
import statistics
import tracemalloc
from functools import lru_cache, partial
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

import surefoot as sf
from benchmarks.solver.queries import OTHERS, QUERIES
from benchmarks.solver.timing import best_time

ACCURACY = 1e-6
LONGEST = 60.0
METHODS = (
    "TOPOLOGICAL",
    "OPTIMISTIC_VALUE_ITERATION",
    "SOUND_VALUE_ITERATION",
    "INTERVAL_ITERATION",
    "POLICY_ITERATION",
)
SETTINGS = Path(__file__).with_name("storm_methods.json")
"""Storm's best method for each query."""


@lru_cache(maxsize=1)
def storm_model(instance):
    import stormpy

    return stormpy.build_model_from_umb(instance.built())


def storm_time(query, method, value, limit):
    """Storm's seconds, if it comes within the accuracy of `value`."""
    import stormpy

    model, environment = storm_model(query.instance), stormpy.environments.sound()
    environment.solver().min_max().method = stormpy.environments.MinMaxMethod[method]
    (formula,) = stormpy.parse_properties(query.formula)
    # Storm has no policies that depend on the step, so there it finds the values alone.
    options = {"extract_scheduler": "<=" not in query.formula, "environment": environment}

    def is_right(result):
        found = result.get_value(model.initial_states[0])
        return math.isclose(found, value, rel_tol=2 * ACCURACY)

    return best_time(partial(stormpy.model_checking, model, formula, **options), is_right, limit)


def best_of_storm(name, query, value, retune):
    """Storm's least seconds, and the method that took them."""
    saved = json.loads(SETTINGS.read_text())
    best = math.inf, METHODS[0]
    for method in METHODS if retune or name not in saved else [saved[name]]:
        best = min(best, (storm_time(query, method, value, min(best[0], LONGEST)), method))
    SETTINGS.write_text(json.dumps({**saved, name: best[1]}, indent=1) + "\n")
    return best


def own_figures(query):
    """Our seconds, the value, and the memory of the solve over that of the model's arrays."""
    mdp = query.read()
    # With no tolerance, a chance is proved to six digits however small it is.
    is_chance = isinstance(query.criterion, sf.Reach)
    tol = None if is_chance else ACCURACY * sf.solve(mdp, query.criterion).value
    solve = partial(sf.solve, mdp, query.criterion, tol)
    solution = solve()
    if query.reference is not None:
        allowed = min(solution.error_bound, ACCURACY * solution.value) + last_digit(query.reference)
        if not abs(solution.value - query.reference) <= allowed:
            raise AssertionError(f"{solution.value} is not {query.reference}: {query.formula}")
    tracemalloc.start()
    solve()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return best_time(solve, lambda _: True, LONGEST), solution.value, peak / size_of_arrays(mdp)


def last_digit(reference):
    """The references are rounded to ten digits."""
    return 10 ** (math.floor(math.log10(reference)) - 9)


def size_of_arrays(mdp):
    matrix, layout = mdp.transitions, mdp.layout
    moves = matrix.data, matrix.indices, matrix.indptr, mdp.ending
    arrays = *moves, mdp.rewards, mdp.start, layout.state_ptr, layout.pair_action
    return sum(array.nbytes for array in arrays)


def print_table(queries, retune):
    print(
        "\n| Query | Storm's method | Storm | Surefoot | Lead | Memory |\n|---|---|--:|--:|--:|--:|"
    )
    leads = []
    for name, query in queries.items():
        own, value, memory = own_figures(query)
        seconds, method = best_of_storm(name, query, value, retune)
        leads.append(min(seconds, LONGEST) / own)
        words = method.lower().replace("_", " ")
        figures = f"{seconds:.2g} | {own:.2g} | {leads[-1]:.1f} | {memory:.1f}"
        print(f"| {name} | {words} | {figures} |", flush=True)
    print(f"\nGeometric mean lead {statistics.geometric_mean(leads):.1f}, least {min(leads):.1f}.")


@click.command(help=__doc__)
@click.argument("words", nargs=-1)
@click.option("--retune", is_flag=True, help="Try each of Storm's methods, and save the best.")
def main(words, retune):
    with threadpool_limits(1):
        for queries in QUERIES, OTHERS:
            chosen = {name: queries[name] for name in queries if all(w in name for w in words)}
            if chosen:
                print_table(chosen, retune)


if __name__ == "__main__":
    main()

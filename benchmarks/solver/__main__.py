"""Race Surefoot against QuantEcon, mdpsolver and Storm: `python -m benchmarks.solver`.

Each solver gets one thread and the same accuracy. Loading and compiling are not timed.
"""

import math
import statistics

import click
from threadpoolctl import threadpool_limits

from benchmarks.solver.check import Judge
from benchmarks.solver.models import MODELS, shuffled
from benchmarks.solver.peers import PEERS
from benchmarks.solver.race import CRITERIA, LONGEST, own_time, race, saved_settings, tune


def cells(model, retune):
    """For each order and criterion: our seconds, the best peer, and its seconds."""
    natural = MODELS[model]()
    for order, mdp in (("natural", natural), ("shuffled", shuffled(natural))):
        peers = {name: peer(mdp) for name, peer in PEERS.items()}
        for title, criterion in CRITERIA.items():
            judge, cell = Judge(mdp, criterion), f"{model}, {title}"
            is_tuning = order == "natural" and (retune or cell not in saved_settings())
            times = (tune if is_tuning else race)(cell, peers, judge)
            peer = min(times, key=lambda name: times[name][0])
            figures = own_time(judge), peer, times[peer][0]
            click.echo(f"{cell}, {order}: {describe(*figures)}", err=True)
            yield (model, order, title), figures


def describe(own, peer, seconds):
    rival = f"{peer} {seconds:.2g}" if math.isfinite(seconds) else f"none in {LONGEST:.0f}"
    return f"{rival} / **{own:.2g}**"


def lead(own, _, seconds):
    return min(seconds, LONGEST) / own


def print_table(results, models, order):
    print(f"\n| {order.capitalize()} order | {' | '.join(CRITERIA)} |\n|{'---|' * 5}")
    for model in models:
        row = (describe(*results[model, order, title]) for title in CRITERIA)
        print(f"| {model} | {' | '.join(row)} |")
    leads = ([lead(*results[model, order, title]) for model in models] for title in CRITERIA)
    means = (f"{statistics.geometric_mean(column):.1f}x" for column in leads)
    print(f"| Geometric mean lead | {' | '.join(means)} |")


@click.command(help=__doc__)
@click.argument("models", nargs=-1, type=click.Choice(list(MODELS)))
@click.option("--retune", is_flag=True, help="Try every setting of every peer, and save the best.")
def main(models, retune):
    models = models or list(MODELS)
    # Surefoot is timed in a child process, where it keeps to one thread by itself.
    with threadpool_limits(1):
        results = {key: figures for model in models for key, figures in cells(model, retune)}
    print_table(results, models, "natural")
    print_table(results, models, "shuffled")
    costs = {
        (model, title): own / results[model, "natural", title][0]
        for (model, order, title), (own, _, _) in results.items()
        if order == "shuffled"
    }
    print(f"\nShuffling costs at most {max(costs.values()):.1f}x, on {max(costs, key=costs.get)}.")
    print("Cells lost:", [key for key, figures in results.items() if lead(*figures) < 1] or "none")


main()

"""Race each model at a third and at three times its size: `python -m benchmarks.solver.sizes`.

The best setting differs by size, so every peer tries all of its own. Each is stopped once it has
taken twice our time.
"""

import math

import click
from threadpoolctl import threadpool_limits

from benchmarks.solver.check import Judge
from benchmarks.solver.models import RESIZED
from benchmarks.solver.peers import PEERS
from benchmarks.solver.race import CRITERIA, own_time, time_setting

SCALES = {"a third": 1 / 3, "three times": 3}
CLEAR_LEAD = 2


def cell(judge, peers):
    own = own_time(judge)
    best, rival = CLEAR_LEAD * own, None
    for name, peer in peers.items():
        for setting in peer.settings(judge.criterion):
            if (seconds := time_setting(peer, setting, judge, best)) < best:
                best, rival = seconds, f"{name} {setting}"
    lead = f"{best / own:.1f} on {rival}" if rival else f"over {CLEAR_LEAD}"
    return f"{own:.2g} s, {lead}" if math.isfinite(own) else "failed"


@click.command(help=__doc__)
@click.argument("models", nargs=-1, type=click.Choice(list(RESIZED)))
def main(models):
    print(f"| Our time, and our lead | {' | '.join(CRITERIA)} |\n|{'---|' * 5}")
    with threadpool_limits(1):
        for model in models or RESIZED:
            for size, scale in SCALES.items():
                mdp = RESIZED[model](scale)
                peers = {name: peer(mdp) for name, peer in PEERS.items()}
                cells = [cell(Judge(mdp, criterion), peers) for criterion in CRITERIA.values()]
                print(f"| {model}, {size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

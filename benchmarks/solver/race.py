"""Our time and the peers' times on one cell of the table."""

import json
import math
import warnings
from functools import partial
from pathlib import Path

import surefoot as sf
from benchmarks.solver.check import witness
from benchmarks.solver.timing import best_time

CRITERIA = {
    "discount 0.99": sf.Discounted(0.99),
    "discount 0.9999": sf.Discounted(0.9999),
    "average": sf.Average(),
    "horizon 50": sf.FiniteHorizon(50),
}
SETTINGS = Path(__file__).with_name("settings.json")
"""For each model and criterion, each peer's best setting in natural order, fastest peer first."""
LONGEST = 20.0


def saved_settings():
    return json.loads(SETTINGS.read_text())


def own_time(judge):
    def is_right(solution):
        return judge.values_are_right(solution.values) and judge.policy_is_right(*witness(solution))

    solve = partial(sf.solve, judge.mdp, judge.criterion, judge.tol)
    solve()
    return best_time(solve, is_right, LONGEST)


def limit_after(seconds):
    """A peer is stopped once it is clearly behind the fastest so far."""
    return min(LONGEST, max(1.0, 1.2 * min(seconds, default=math.inf)))


def time_setting(peer, setting, judge, limit):
    """A peer's answer counts if either its values or its policy are shown to be right."""
    with warnings.catch_warnings(action="ignore"):
        solve, read = peer.prepare(judge.criterion, setting)

    def is_right(result):
        values, actions = read(result)
        return judge.values_are_right(values) or judge.policy_is_right(values, actions)

    return best_time(solve, is_right, limit)


def tune(cell, peers, judge):
    """Try every setting of every peer, and save the best of each."""
    best = {}
    # Peers take turns, so that a quick one soon limits the time spent on the others.
    turns = sorted(
        (turn, place, name, setting)
        for place, (name, peer) in enumerate(peers.items())
        for turn, setting in enumerate(peer.settings(judge.criterion))
    )
    for _, _, name, setting in turns:
        record, _ = best.setdefault(name, (math.inf, setting))
        limit = min(limit_after(seconds for seconds, _ in best.values()), record)
        if (seconds := time_setting(peers[name], setting, judge, limit)) < record:
            best[name] = seconds, setting
    saved = saved_settings()
    saved[cell] = {name: best[name][1] for name in sorted(best, key=best.get)}
    SETTINGS.write_text(json.dumps(saved, indent=1) + "\n")
    return best


def race(cell, peers, judge):
    """{peer: (seconds, the limit that it ran under)}, each at its saved setting."""
    times = {}
    for name, setting in saved_settings()[cell].items():
        limit = limit_after(seconds for seconds, _ in times.values())
        times[name] = time_setting(peers[name], setting, judge, limit), limit
    return times

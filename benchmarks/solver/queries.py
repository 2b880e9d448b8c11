"""Queries from the Quantitative Verification Benchmark Set, with its reference values.

The set is by Hartmanns, Klauck, Parker, Quatmann and Ruijters (2019). Its PRISM sources are read
from ../shared/models/qvbs, and Storm builds each once into a cache.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import surefoot as sf

SOURCES = Path(__file__).resolve().parents[3] / "shared" / "models" / "qvbs"
CACHE = Path(tempfile.gettempdir()) / "surefoot-qvbs"


class Instance(NamedTuple):
    """A PRISM source with its constants. `goal` becomes a label, as Storm keeps only those."""

    source: str
    constants: str = ""
    goal: str = ""

    def built(self):
        """The path of the model as Storm builds it."""
        import stormpy

        path = CACHE / f"{self.source}-{self.constants}.umb"
        if not path.exists():
            CACHE.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                source, model = Path(folder, "source.prism"), Path(folder, "model.umb")
                label = f'\nlabel "goal" = {self.goal};\n' if self.goal else ""
                source.write_bytes((SOURCES / self.source).read_bytes() + label.encode())
                program = stormpy.parse_prism_program(source)
                program, _ = stormpy.instantiate_constants(program, self.constants)
                options = stormpy.BuilderOptions(build_full=True)
                stormpy.io.export_to_umb(stormpy.build_model(program, options=options), model)
                model.replace(path)
        return path


class Query(NamedTuple):
    """One question, as Storm and as Surefoot state it. `signal` is passed to `read_model`."""

    instance: Instance
    formula: str
    criterion: object
    signal: dict
    reference: float | None = None
    """To ten digits. Without one, the solvers are only compared with each other."""

    def read(self):
        return sf.read_model(self.instance.built(), **self.signal)


def _quoted(expression):
    words = (word.removeprefix("!") for word in expression.split() if word != "&")
    for word in words:
        expression = expression.replace(word, f'"{word}"')
    return expression


def chance(instance, best, goal, reference=None, *, avoid=None, steps=None):
    path = f"!{_quoted(avoid)} U" if avoid else "F"
    formula = f"P{best}=? [{path}{f'<={steps}' if steps else ''} {_quoted(goal)}]"
    criterion = sf.Reach(goal, avoid=avoid, steps=steps, minimise=best == "min")
    return Query(instance, formula, criterion, {}, reference)


def total(instance, best, name, goal, reference=None):
    formula = f'R{{"{name}"}}{best}=? [F "{goal}"]'
    signal = {"cost" if best == "min" else "reward": name}
    return Query(instance, formula, sf.UntilGoal(goal), signal, reference)


def consensus(processes, bound):
    return Instance(f"consensus.{processes}.prism", f"K={bound}")


def firewire(delay):
    return Instance("firewire.false.prism", f"delay={delay},deadline=200")


def wlan(backoff, collisions):
    return Instance(f"wlan.{backoff}.prism", f"COL={collisions}", "s1=12 & s2=12")


def zeroconf(hosts, probes, reset="false"):
    return Instance("zeroconf.prism", f"N={hosts},K={probes},reset={reset}", "l=4 & ip=1")


def gathering(steps, target, references=(None, None, None)):
    constants = f"B={steps},GOLD_TO_COLLECT={target},GEM_TO_COLLECT={target}"
    instance, gold = Instance("resource-gathering.pm", constants), {"reward": "rew_gold"}
    within, summed, averaged = references
    horizon = sf.FiniteHorizon(steps)
    return {
        "chance within steps": chance(instance, "max", "success", within, steps=steps),
        "horizon": Query(instance, f'R{{"rew_gold"}}max=? [C<={steps}]', horizon, gold, summed),
        "average": Query(instance, 'R{"rew_gold"}max=? [LRA]', sf.Average(), gold, averaged),
    }


def _named(model, queries):
    return {f"{model}, {name}": query for name, query in queries.items()}


CSMA_3, CSMA_4 = Instance("csma.3-2.prism"), Instance("csma.4-2.prism")
HEADS, DISAGREE = "finished & all_coins_equal_1", "finished & !agree"
DELIVERED, BACKOFF = "all_delivered", "collision_max_backoff"

QUERIES = {
    "consensus.4, most steps": total(consensus(4, 4), "max", "steps", "finished", 1083),
    "consensus.4, least chance": chance(consensus(4, 4), "min", HEADS, 0.4062752724),
    "consensus.4, greatest chance": chance(consensus(4, 4), "max", DISAGREE, 0.1560730640),
    "consensus.6, most steps": total(consensus(6, 2), "max", "steps", "finished", 867),
    "consensus.6, greatest chance": chance(consensus(6, 2), "max", DISAGREE, 0.3636447496),
    "csma.3-2, most time": total(CSMA_3, "max", "time", DELIVERED, 105.2113538),
    "csma.3-2, until": chance(CSMA_3, "max", DELIVERED, 0.8596150365, avoid=BACKOFF),
    "csma.4-2, most time": total(CSMA_4, "max", "time", DELIVERED, 142.2121691),
    "csma.4-2, least time": total(CSMA_4, "min", "time", DELIVERED, 124.4634955),
    "firewire, most time": total(firewire(36), "max", "time", "done", 365),
    "firewire, least time": total(firewire(36), "min", "time", "done", 138.25),
    "wlan.2, most time": total(wlan(2, 0), "max", "time", "goal", 3881.809883),
    "wlan.4, most cost": total(wlan(4, 0), "max", "cost", "goal", 227297.0264),
    "zeroconf K=4, greatest chance": chance(zeroconf(20, 4), "max", "goal", 7.257432766e-7),
    "zeroconf K=6, least chance": chance(zeroconf(20, 6), "min", "goal", 2.750205331e-9),
    **_named("resource-gathering", gathering(400, 30, (0.8647565952, 44.46138574, 0.112033195))),
}

OTHERS = {
    "consensus.4 K=16, least steps": total(consensus(4, 16), "min", "steps", "finished"),
    "consensus.4 K=2, greatest chance": chance(consensus(4, 2), "max", DISAGREE),
    "consensus.6, least chance": chance(consensus(6, 2), "min", HEADS),
    "csma.4-2, least until": chance(CSMA_4, "min", DELIVERED, avoid=BACKOFF),
    "firewire delay=3, most sending": total(firewire(3), "max", "time_sending", "done"),
    "firewire, chance within steps": chance(firewire(36), "min", "done", steps=400),
    "wlan.2 COL=2, most collisions": total(wlan(2, 2), "max", "collisions", "goal"),
    "wlan.4, least time": total(wlan(4, 0), "min", "time", "goal"),
    "zeroconf N=1000 K=2, greatest chance": chance(zeroconf(1000, 2), "max", "goal"),
    "zeroconf with reset, least chance": chance(zeroconf(1000, 8, "true"), "min", "goal"),
    **_named("resource-gathering B=200", gathering(200, 15)),
}
"""The same sources with other constants and questions, as a check against tuning."""

"""One more batch on ICU-Sepsis, whose 17,825 pairs are too many for it to cover.

python -m benchmarks.advice.thin
"""

import time

import numpy as np

import surefoot as sf
from benchmarks.certificates.models import icu_sepsis

EPISODES, RUNS = 20_000, 3


def run(bed, seed):
    def regret(log):
        return sf.learn(log, sf.Total(), **bed.declared).certificate.regret

    def logged(policy, seed):
        return sf.sample_log(bed.mdp, policy, episodes=EPISODES, steps=bed.steps, seed=seed)

    log = logged(bed.practice, seed)
    row, began = {"before": regret(log)}, time.process_time()
    advice = sf.advise(log, sf.Total(), EPISODES, **bed.declared)
    row |= {"CPU seconds": time.process_time() - began, "projected": advice.projection.regret_after}
    loggers = {"advised": advice.logging_policy, "practice": bed.practice, "uniform": None}
    return row | {name: regret(log + logged(each, RUNS + seed)) for name, each in loggers.items()}


def main():
    rows = [run(icu_sepsis(), seed) for seed in range(RUNS)]
    print("Certified regret, in each run")
    for key in rows[0]:
        print(f"{key:12}", np.round([row[key] for row in rows], 3))


if __name__ == "__main__":
    main()

"""Advised batches on the chain with 3 actions and H = 8, which defeats uniform logging.

python -m benchmarks.advice.lock
"""

from collections import defaultdict

import numpy as np

import surefoot as sf

HORIZON, ACTIONS, BATCH, BUDGET, RUNS = 8, 3, 100, 2900, 20


def hidden_chain(seed):
    """A chain whose order and combination are random, so that no tie-break can guess them."""
    weights = 1 + 1e-6 * np.random.default_rng(seed).random((HORIZON + 2, ACTIONS))
    logger = sf.Policy.from_probabilities(weights / weights.sum(axis=1, keepdims=True))
    return sf.theory.discounted_chain(HORIZON, logging_policy=logger)


def run(seed):
    """The episodes after which each event holds at every batch up to the budget; or inf."""
    chain, declared = hidden_chain(seed), {"reward_range": (-1, 1)}
    log = sf.sample_log(chain.mdp, episodes=BATCH, steps=HORIZON + 1, seed=1000 * seed)
    since = defaultdict(lambda: np.inf)
    while True:
        events = {"the end is reached": log.reward.any()}
        for method in ("plug-in", "auto"):
            policy = sf.learn(log, chain.criterion, method=method, **declared).policy
            events[f"{method} is optimal"] = np.isclose(chain.value(policy), chain.optimal_value)
        for event, holds in events.items():
            since[event] = min(since[event], log.n_episodes) if holds else np.inf
        if log.n_episodes >= BUDGET:
            return since
        logger = sf.advise(log, chain.criterion, BATCH, **declared).logging_policy
        batch_seed = 1000 * seed + len(log.batch_starts)
        log += sf.sample_log(chain.mdp, logger, episodes=BATCH, steps=HORIZON + 1, seed=batch_seed)


def main():
    uniform = np.log(0.05) / np.log1p(-(float(ACTIONS) ** -(HORIZON + 1)))
    print(f"Uniform logging reaches the end with chance 95% after {uniform:,.0f} episodes.")
    runs = [run(seed) for seed in range(RUNS)]
    for event in runs[0]:
        needed = [each[event] for each in runs]
        print(
            f"{event:20} median {np.median(needed):6,.0f}, worst of {RUNS} {max(needed):6,.0f}: "
            f"{uniform / max(needed):.0f} times fewer"
        )


if __name__ == "__main__":
    main()

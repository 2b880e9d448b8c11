"""A small log, and what it must be read as."""

import csv
import io

import surefoot as sf

HEADER = ["episode", "time", "state", "action", "reward", "terminal"]
ROWS = [
    ["b", 9, "low", "wait", 0.5, False],
    ["b", 10, "high", "sell", 1250.25, False],
    ["b", 11, "low", "sell", -2, True],
    ["a", 10, "high", "wait", 0, False],
    ["a", 11, "café", "wait", 3, False],
]
TRANSITIONS = [
    ("b", "low", "wait", 0.5, "high"),
    ("b", "high", "sell", 1250.25, "low"),
    ("b", "low", "sell", -2.0, None),
    ("a", "high", "wait", 0.0, "café"),
]


def as_text(rows, separator=",", line_end="\n", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end, **dialect).writerows(rows)
    return text.getvalue()


CLEAN = as_text([HEADER, *ROWS])


def transitions(log):
    """(episode, state, action, reward or cost, next state or None) for each transition."""
    successors, sign = [*log.states, None], -1 if log.minimise else 1
    ids = range(log.n_episodes) if log.episode_ids is None else log.episode_ids
    return [
        (
            ids[episode],
            log.states[log.state[at]],
            log.actions[log.action[at]],
            sign * log.reward[at],
            successors[log.next_state[at]],
        )
        for episode in range(log.n_episodes)
        for at in range(*log.episode_ptr[episode : episode + 2])
    ]


def warnings(log):
    return " ".join(line for line in log.reading if getattr(line, "kind", "") == "check")


def save(folder, content, name="log.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(folder, content, **options):
    return sf.read_log(save(folder, content), **options)

"""Small logs written out by hand."""

import numpy as np

import surefoot as sf
from surefoot.model.arrays import END, pointers
from surefoot.model.labels import Labels


def log_of(*episodes, minimise=False):
    """Episodes of (state, action, reward or cost, next state), where None is the end."""
    rows = [row for episode in episodes for row in episode]
    states = Labels({row[0] for row in rows} | {row[3] for row in rows} - {None})
    actions = Labels({row[1] for row in rows}, "action")
    return sf.Log(
        states,
        actions,
        np.array([states.find(row[0]) for row in rows], dtype=np.int32),
        np.array([actions.find(row[1]) for row in rows], dtype=np.int32),
        np.array([-row[2] if minimise else row[2] for row in rows], dtype=float),
        np.array([END if row[3] is None else states.find(row[3]) for row in rows], dtype=np.int32),
        pointers([len(episode) for episode in episodes]),
        minimise,
    )

"""Random and fixed models and policies, and what it means for two models to be the same."""

import numpy as np
from hypothesis import strategies as st

import surefoot as sf
from surefoot.model.arrays import END
from surefoot.model.labels import Labels, Names
from surefoot.model.layout import Layout
from surefoot.model.outcomes import Outcomes

AWKWARD = [
    "=1+1",
    '=HYPERLINK("a";"b")',
    "+SUM(A1)",
    "-2+3",
    "@cmd",
    "\t=1",
    "'=1",
    "'tis",
    'say "hi"',
    "x'); DROP TABLE staged; --",
    "<script>alert(1)</script>",
    "a,b",
    "a;b",
    "two\nlines",
    " padded ",
    "007",
    "7",
    "1.10",
    "1.1",
    "true",
    "NA",
    "",
    "état",
    "#REF!",
    "Total",
]

_texts = st.sampled_from(AWKWARD) | st.text(
    st.characters(codec="utf-8", exclude_characters="\0"), max_size=4
)
_integers = st.integers(-(10**6), 10**6)
_numbers = st.floats(-1e9, 1e9) | st.integers(-3, 3).map(float)
_kinds = [_integers, _texts, _numbers, st.booleans(), st.tuples(_integers, _texts)]
_words = st.sampled_from(
    ["state", "stock", "step", "probability", "=sum", 'a "b"', "x; DROP", "<b>", "coût (€)"]
)


def labels(kind, most):
    lists = st.one_of(st.lists(each, min_size=1, max_size=most, unique=True) for each in _kinds)
    return lists.map(lambda items: Labels(items, kind))


@st.composite
def _names(draw, states):
    width = len(states[0]) if isinstance(states[0], tuple) else 1
    parts = draw(st.lists(_words, min_size=width, max_size=width, unique=True))
    return Names(tuple(parts), draw(_words), draw(_words))


@st.composite
def models(draw):
    states, actions = draw(labels("state", 4)), draw(labels("action", 3))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    allowed = rng.random((len(states), len(actions))) < 0.6
    allowed[:, 0] |= ~allowed.any(axis=1)
    layout = Layout.from_mask(states, actions, allowed)
    pair = np.repeat(np.arange(layout.n_pairs), rng.integers(1, 5, layout.n_pairs))
    weight = rng.random(len(pair)) ** 8 + 1e-12
    reward = np.array(draw(st.lists(_numbers, min_size=len(pair), max_size=len(pair))))
    outcomes = Outcomes.collect(
        layout.n_pairs,
        pair,
        rng.integers(draw(st.sampled_from([END, 0])), len(states), len(pair)),
        reward[pair] if draw(st.booleans()) else reward,
        weight / np.bincount(pair, weight)[pair],
    )
    start = draw(st.sampled_from([None, {states[-1]: 1}, rng.dirichlet(np.ones(len(states)))]))
    minimise, names = draw(st.booleans()), draw(_names(states))
    return sf.MDP.from_outcomes(layout, outcomes, start, minimise=minimise, names=names)


@st.composite
def policies(draw):
    states, actions = draw(labels("state", 4)), draw(labels("action", 3))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    weights = rng.random((draw(st.integers(1, 3)), len(states), len(actions)))
    weights *= weights >= weights.max(axis=2, keepdims=True) * draw(st.sampled_from([0, 0.5, 1]))
    weights /= weights.sum(axis=2, keepdims=True)
    return sf.Policy.from_probabilities(weights, states, actions, draw(_names(states)))


def described(mdp):
    """Every outcome and start by label, so that the order of states does not matter."""
    outcomes = mdp.outcomes
    rows = {
        (*mdp.layout.labels(pair), None if to == END else mdp.states[to], reward): weight
        for pair, to, reward, weight in zip(
            outcomes.pair, outcomes.next_state, outcomes.reward, outcomes.weight, strict=True
        )
    }
    return rows, dict(zip(mdp.states, mdp.start, strict=True)), mdp.minimise, mdp.names


MACHINE = """\
state,action,next_state,probability,cost,terminal,start
good,run,good,0.75,0,0,1
good,run,worn,0.25,1.5,0,
worn,run,worn,0.5,4,0,
worn,run,,0.5,30,1,
worn,repair,good,1,10,0,
"""
"""Repairing is best at a discount of 1/2: good = 3/8 + 3/8 good + worn/8, worn = 10 + good/2."""
MACHINE_VALUES = [26 / 9, 103 / 9]

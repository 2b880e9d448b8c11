"""Projecting the two goals of a collection: a small regret, and an improvement on practice."""

import numpy as np

from surefoot.confidence.certificate import Certificate
from surefoot.model.arrays import Floats
from surefoot.model.notes import Note, counted, number
from surefoot.offline.advice.design import Leeway
from surefoot.offline.advice.projection import Milestone, Outlook
from surefoot.offline.advice.results import Projection
from surefoot.offline.advice.world import World
from surefoot.offline.assessment import assess
from surefoot.offline.learn import certify
from surefoot.offline.learners import mildly_cautious, plug_in
from surefoot.offline.sample import Sample


def project(
    sample: Sample,
    world: World,
    leeway: Leeway,
    weights: Floats,
    episodes: int,
    regret: float | None,
    rounds: int,
) -> tuple[Projection, list[Note]]:
    """What a batch of the logger `weights`, and more after it, would certify; and why not more."""
    problem, layout = sample.problem, world.layout
    certificate = certify(sample, "auto")[1]
    now = Milestone(0, *(problem.sign * bound for bound in _bounds(certificate)))
    outlook = Outlook(world, now, problem.delta, sample.split)
    target = float(regret or certificate.regret / 2)
    fitted, margin, notes = _room_to_improve(sample, certificate)
    for_regret, for_improvement = [], []
    path: list[Milestone] = []
    for milestone in outlook.ahead(leeway, weights, episodes, rounds):
        path.append(milestone)
        for_regret.append(milestone.regret / target if target else 0.0)
        for_improvement.append((fitted - milestone.guaranteed) / margin if margin > 0 else 0.0)
        if len(path) > 1 and max(min(for_regret), min(for_improvement)) <= 1:
            break
    further = [milestone.further for milestone in path]
    until_regret, until_improvement = outlook.episodes_until(further, for_regret), None
    if (certificate.improvement or 0.0) > 0:
        until_improvement = 0
    elif margin > 0:
        until_improvement = outlook.episodes_until(further, for_improvement)
    if until_regret is None or (margin > 0 and until_improvement is None):
        notes.append(
            f"Even {number(further[-1], 2)} more episodes would leave a regret of about "
            f"{number(path[-1].regret, 3)}. The logger cannot reach some pair that matters: allow "
            "it more departure or longer episodes, or rule the pair out with `allowed`."
        )
    if untried := int((world.evidence.tried == 0)[world.visits_per_episode(weights) > 0].sum()):
        notes.append(
            f"The projection guesses what follows {counted(untried, 'untried pair')}, and knows "
            "nothing of the states beyond. Ask again after the batch."
        )
    uniform = outlook.after(layout.shares(np.ones(layout.n_pairs)), episodes)
    regrets = certificate.regret, path[1].regret, uniform.regret
    projection = Projection(*regrets, target, until_regret, until_improvement)
    return projection, [Note(note, topic="projection") for note in notes]


def _bounds(certificate: Certificate) -> tuple[float, float]:
    return certificate.guaranteed, certificate.best_possible


def _room_to_improve(sample: Sample, certificate: Certificate) -> tuple[float, float, list[str]]:
    """The fitted optimum, and how far below it a guarantee may lie and still beat practice.

    The fitted optimum overstates the true one, and a learned policy's held-out value understates
    it. The room is measured from halfway between them.
    """
    scope, whole, later = sample.problem.scope, sample.whole, sample.held_out
    if certificate.practice is None or (certificate.improvement or 0.0) > 0:
        return 0.0, 0.0, []
    fitted = held_out = assess(
        whole.evidence, whole.chain, scope, plug_in(whole.evidence, scope)
    ).value
    if sample.training.size and later.size:
        learned = mildly_cautious(sample.training.evidence, scope)
        held_out = min(assess(later.evidence, later.chain, scope, learned).value, fitted)
    expected, sign = (fitted + held_out) / 2, sample.problem.sign
    margin = expected - sign * certificate.practice
    note = (
        f"No certified improvement is in sight: the best policy's value seems to be about "
        f"{number(sign * expected, 3)}, and that of practice may be as good as "
        f"{number(certificate.practice, 3)}. Only more episodes of practice itself, in the log's "
        "first batch, narrow that last figure."
    )
    return fitted, margin, [note] * (margin <= 0)

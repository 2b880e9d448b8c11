import numpy as np
import pytest

import surefoot as sf
from surefoot.theory import discounted_chain, occupancy_ratio

STAY, LEAVE = 0, 1


def stay_or_leave():
    transitions = np.zeros((2, 2, 2))
    transitions[0, STAY, 0] = transitions[0, LEAVE, 1] = transitions[1, :, 1] = 1
    return sf.MDP.from_arrays(transitions, [[1, 0], [0, 0]], start=0)


def test_counterexample_to_proposition_1():
    """The printed bound is A^min(t + 1, S) = 4. Only A^(t + 1) holds."""
    mdp, stay, uniform = stay_or_leave(), {0: STAY, 1: STAY}, np.full((2, 2), 0.5)
    ratio = occupancy_ratio(stay, None, mdp, step=10)
    assert (ratio.largest, ratio.state, ratio.action) == (2048, 0, STAY)

    def chance_at_step_10(policy):
        """Only the pair (0, stay) pays, so the eleventh reward is its probability."""
        late, early = (sf.evaluate(policy, mdp, sf.FiniteHorizon(n)).value for n in (11, 10))
        return late - early

    by_values = chance_at_step_10(stay) / chance_at_step_10(sf.Policy.from_probabilities(uniform))
    assert by_values == pytest.approx(2048)


@pytest.mark.parametrize("step", range(4))
def test_the_corrected_proposition_holds(step):
    mdp = sf.examples.garnet(6, 3, 2, seed=step).with_start(0)
    target = sf.solve(mdp, sf.Discounted(0.9)).policy
    assert 1 <= occupancy_ratio(target, None, mdp, step=step).largest <= 3 ** (step + 1) + 1e-9


def test_discounted_ratio():
    ratio = occupancy_ratio({0: STAY, 1: STAY}, None, stay_or_leave(), sf.Discounted(0.9))
    assert ratio.largest == pytest.approx((1 / 0.1) / (0.5 / (1 - 0.45)))


@pytest.mark.parametrize("horizon", [2, 8, 30])
def test_a_chains_ratio_is_exponential_however_rare_its_end(horizon):
    chain = discounted_chain(horizon, 3)
    ratio = occupancy_ratio(chain.combination, None, chain.mdp, chain.criterion)
    assert (ratio.largest, ratio.state) == (pytest.approx(3.0 ** (horizon + 1)), horizon)


def test_a_pair_that_the_logger_never_takes():
    ratio = occupancy_ratio({0: STAY}, {0: LEAVE, 1: STAY}, stay_or_leave(), sf.Discounted(0.9))
    assert ratio.largest == np.inf
    assert "never reaches state 0, action 0" in repr(ratio)


def test_pairs_that_both_repeat_for_ever_have_no_ratio():
    with pytest.raises(sf.SurefootError, match="for ever"):
        occupancy_ratio({0: LEAVE, 1: STAY}, None, stay_or_leave(), sf.Total())


def test_needs_a_criterion_or_a_step():
    with pytest.raises(sf.SurefootError, match="one of the two"):
        occupancy_ratio({0: STAY}, None, stay_or_leave())
